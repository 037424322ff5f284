"""The names of a model's classes."""

import json
from collections.abc import Mapping
from pathlib import Path

from irkit.errors import FileError
from irkit.ir.decoding import decode_text

Labels = Mapping[int, str]
_LARGEST_FILE = 16 << 20


def read_labels(path: Path) -> dict[int, str]:
    """One name a line, from class 0. A .json holds a list, a map by number, or a config with `id2label`."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    text = decode_text(content).rstrip()
    if len(content) > _LARGEST_FILE or "\0" in text or not text:
        raise FileError(f"{path} is not a list of labels: it should be text, with one name a line.")
    if path.suffix.lower() != ".json":
        return dict(enumerate(line.strip() for line in text.splitlines()))
    try:
        document = json.loads(text)
        pairs = enumerate(document) if isinstance(document, list) else document.get("id2label", document).items()
        return {int(index): str(name) for index, name in pairs}
    except (ValueError, AttributeError, RecursionError):
        raise FileError(f'{path} is not a JSON list of labels, or a map such as {{"0": "sky"}}.') from None
