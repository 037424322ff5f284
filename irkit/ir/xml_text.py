"""From a file's bytes to an XML tree, as tolerantly as the vendor's readers and with no entity expansion."""

import codecs
import re
from pathlib import Path

from lxml import etree

from irkit import limits
from irkit.errors import FileError
from irkit.ir.recognise import recognise_foreign, recognise_placeholder


def parse_file(path: Path) -> etree._Element:
    try:
        with path.open("rb") as file:
            start = file.read(512)
            if other := recognise_placeholder(start) or recognise_foreign(start, path.suffix.lower()):
                raise FileError(f"{path} is {other}")
            limits.XML_BYTES.enforce(path.stat().st_size, str(path))
            content = start + file.read()
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    text = _without_comments(decode_text(content))
    text = re.sub(r"\A(\s*)<\?xml[^>]*\?>", r"\1", text).rstrip("\0\x1a \t\r\n")
    if not text.strip():
        raise FileError(f"{path} is empty.")
    if re.search(r"<!(DOCTYPE|ENTITY)", text, re.IGNORECASE):
        raise FileError(f"{path} has a DOCTYPE. IR files have none, and irkit expands no entities: remove it.")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_pis=True, huge_tree=True)
    try:
        root = etree.fromstring(text.encode("utf-8", "replace"), parser)
    except etree.XMLSyntaxError as error:
        raise FileError(f"{path} is not an IR file: its XML is not well formed ({error.msg}).") from None
    _check_nesting(root, path)
    return root


def decode_text(content: bytes) -> str:
    """Text in whatever encoding an editor saved it."""
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return content.decode("utf-32", "replace")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    if b"\0" in content[:2]:
        return content.decode("utf-16-be" if content[0] == 0 else "utf-16-le", "replace")
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""", content[:200])
    for encoding in ("utf-8-sig", declared[1].decode() if declared else "cp1252", "cp1252"):
        try:
            return content.decode(encoding)
        except (ValueError, LookupError):
            continue
    return content.decode("latin-1")


def _without_comments(text: str) -> str:
    """A comment ends at its first `-->`, whatever it holds. Line numbers stay true."""
    kept, position = [], 0
    while (start := text.find("<!--", position)) >= 0 and (end := text.find("-->", start + 4)) >= 0:
        kept += [text[position:start], "\n" * text.count("\n", start, end)]
        position = end + 3
    return "".join([*kept, text[position:]])


def _check_nesting(root: etree._Element, path: Path) -> None:
    level, depth = [root], 0
    while level:
        depth += 1
        limits.NESTING.enforce(depth, f"The nesting of {path}")
        level = [child for element in level for child in element if len(child)]
