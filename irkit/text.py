"""Makes text safe to show. Names come from strangers' files, and must stay text wherever they land."""

import os
import re
import shlex
from collections.abc import Iterable

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spells out the control characters that a terminal would obey."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def shell_command(arguments: Iterable[object]) -> str:
    """A command line to paste."""
    import subprocess  # slow to import, and most commands print no command line

    words = [str(each) for each in arguments]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def counted(count: int, noun: str) -> str:
    """`1 layer`, `2 layers`."""
    return f"{count} {noun}" if count == 1 else f"{count:,} {noun}s"


def shape_text(shape: Iterable[int]) -> str:
    return "[" + ",".join("?" if size < 0 else str(size) for size in shape) + "]"


def quantity(amount: float, unit: str = "") -> str:
    """Three digits with a decimal prefix: `13.4 MB`."""
    for prefix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(amount) >= 0.9995 * size:
            return f"{amount / size:.3g} {prefix}{unit}"
    return f"{amount:.3g} {unit}".rstrip()
