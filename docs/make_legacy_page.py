"""Writes the table of legacy-layers.md from the classes' docstrings: `python docs/make_legacy_page.py`."""

import re
from pathlib import Path

from irkit.legacy.base import operands_text
from irkit.legacy.table import LEGACY_LAYERS

PAGE = Path(__file__).with_name("legacy-layers.md")


def current_page() -> str:
    classes = sorted(set(LEGACY_LAYERS.values()), key=lambda each: each.types[0].lower())
    rows = [f"| {', '.join(each.types)} | {operands_text(each.operands)} | {each.__doc__} |" for each in classes]
    table = "\n".join(["| Type | Inputs | Meaning |", "|---|---|---|", *rows])
    return re.sub("(?s)(<!-- table -->).*?(<!-- end -->)", rf"\1\n{table}\n\2", PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
