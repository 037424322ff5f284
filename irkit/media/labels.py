"""The names of a model's classes."""

import json
from collections.abc import Mapping
from pathlib import Path

from irkit.errors import FileError
from irkit.ir.decoding import decode_text

Labels = Mapping[int, str]
_LARGEST_FILE = 16 << 20


def read_labels(path: Path) -> dict[int, str]:
    """One name a line, from class 0. A .json or .yaml holds a list or a map by number, maybe under a known key."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    text = decode_text(content).rstrip()
    if len(content) > _LARGEST_FILE or "\0" in text or not text:
        raise FileError(f"{path} is not a list of labels: it should be text, with one name a line.")
    if path.suffix.lower() not in (".json", ".yaml", ".yml"):
        return dict(enumerate(line.strip() for line in text.splitlines()))
    import yaml  # slow to import

    try:
        # The base loader keeps a class named `no` or `007` as text.
        document = json.loads(text) if path.suffix.lower() == ".json" else yaml.load(text, yaml.BaseLoader)
        names = document if isinstance(document, list) else document.get("id2label") or document.get("names", document)
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(index): str(name) for index, name in pairs}
    except (json.JSONDecodeError, yaml.YAMLError) as error:
        raise FileError(f"{path} is not well formed: {' '.join(str(error).split())}") from None
    except (ValueError, AttributeError, RecursionError):
        raise FileError(
            f'{path} holds no labels. It should be a list, a map such as {{"0": "sky"}}, '
            "or have one of those under `names` or `id2label`."
        ) from None
