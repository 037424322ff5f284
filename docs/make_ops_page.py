"""Writes the tables of ops.md from the tables in the code: `python docs/make_ops_page.py`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from irkit.legacy.table import LEGACY_LAYERS
from irkit.ops.table import OPS

PAGE = Path(__file__).with_name("ops.md")


def table(entries: Iterable[tuple[type, str]]) -> str:
    """One row for each module."""
    rows = defaultdict(set)
    for entry, label in entries:
        rows[entry.__module__.rpartition(".")[2]].add(label)
    lines = [f"| `{module}` | {', '.join(sorted(labels, key=str.lower))} |" for module, labels in sorted(rows.items())]
    return "\n".join(["| Module | Types |", "|---|---|", *lines])


def modern_table() -> str:
    def label(name: str, versions: tuple[int, ...]) -> str:
        return name if versions == (1,) else f"{name} ({', '.join(map(str, versions))})"

    return table((entry, label(entry.type, entry.versions)) for entry in OPS.values() if not entry.is_custom)


def current_page() -> str:
    text = PAGE.read_text(encoding="utf-8")
    legacy = table((entry, name) for entry in LEGACY_LAYERS.values() for name in entry.types)
    for name, content in {"modern": modern_table(), "legacy": legacy}.items():
        text = re.sub(f"(?s)(<!-- {name} table -->).*?(<!-- end -->)", rf"\1\n{content}\n\2", text)
    return text


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
