"""Makes text safe to show. Names come from strangers' files, and must stay text wherever they land."""

import os
import re
import shlex
from collections.abc import Iterable

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

_CODE_POINT = re.compile(r"\{U\+(?!0000|D[89A-F])([0-9A-F]{4})\}")  # no name or path holds a null or a surrogate
_UNPASTABLE = re.compile(rf"{_CONTROL.pattern}|[\n\u2028\u2029]|\{{(?=U\+)")
# Double quotes are the only ones that cmd and PowerShell share. One of the two still acts on these inside them.
_LIVE_IN_DOUBLE_QUOTES = re.compile(r'["%!$`\u201c-\u201e]|\\\Z')
_WILDCARD = re.compile(r"[*?]|\A~")
# PowerShell splits a bare -a.b or -a:b in two.
_BARE_ON_WINDOWS = re.compile(r"-[\w-]*|[\w./\\][\w./\\:+-]*", re.ASCII)


def printable(text: str) -> str:
    """Spells out the control characters that a terminal would obey."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def on_windows() -> bool:
    return os.name == "nt"


def shell_word(argument: object) -> str:
    """One argument of an irkit command, for sh, or on Windows for both cmd and PowerShell.

    A character that quotes cannot protect is written as its code point, `{U+0025}`, which `unescaped` reads back.
    """
    word = _UNPASTABLE.sub(_code_point, str(argument))
    if not on_windows():
        return shlex.quote(word)
    return _double_quoted(_WILDCARD.sub(_code_point, _LIVE_IN_DOUBLE_QUOTES.sub(_code_point, word)))


def shell_command(arguments: Iterable[object]) -> str:
    """A command line to paste: one of irkit's, some of its flags, or another program's."""
    words = [str(each) for each in arguments]
    if words[0] in ("irkit", "check-model") or words[0].startswith("-"):
        return " ".join(map(shell_word, words))
    if not on_windows():
        return shlex.join(words)
    if _BARE_ON_WINDOWS.fullmatch(words[0]) and not any(map(_LIVE_IN_DOUBLE_QUOTES.search, words)):
        return " ".join(map(_double_quoted, words))
    return " ".join(["&", *map(_for_powershell, words), "# for PowerShell"])  # others read no code points


def unescaped(argument: str) -> str:
    return _CODE_POINT.sub(lambda match: chr(int(match[1], 16)), argument)


def _code_point(match: re.Match[str]) -> str:
    return f"{{U+{ord(match[0]):04X}}}"


def _double_quoted(word: str) -> str:
    return word if _BARE_ON_WINDOWS.fullmatch(word) else f'"{word}"'


def _for_powershell(word: str) -> str:
    """In cmd it is misspelled, but still text: it stays in double quotes, and an empty `$()` breaks a `%a%`."""
    escaped = re.sub("[$`\u201c-\u201e]", r"`\g<0>", word).replace('"', '""')
    return _double_quoted(re.sub("[%!]", r"\g<0>$()", escaped))


def counted(count: int, noun: str) -> str:
    """`1 layer`, `2 layers`."""
    return f"{count} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(words: Iterable[str]) -> str:
    """`a, b and c`."""
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def shape_text(shape: Iterable[int]) -> str:
    return "[" + ",".join("?" if size < 0 else str(size) for size in shape) + "]"


def quantity(amount: float, unit: str = "") -> str:
    """Three digits with a decimal prefix: `13.4 MB`."""
    for prefix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(amount) >= 0.9995 * size:
            return f"{amount / size:.3g} {prefix}{unit}"
    return f"{amount:.3g} {unit}".rstrip()


def percent(share: float) -> str:
    """To one decimal, but only nothing is 0% and only the whole is 100%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"
