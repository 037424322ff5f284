"""From a file's bytes to an XML tree, as tolerantly as the vendor's readers and with no entity expansion."""

import io
import re
from pathlib import Path

from lxml import etree

from irkit import limits
from irkit.errors import FileError
from irkit.ir.decoding import decode_text
from irkit.ir.recognise import recognise_foreign, recognise_placeholder

_SNIFFED_BYTES = 4096


def parse_file(path: Path, content: bytes | None = None) -> etree._Element:
    """With `content`, the path only names it in messages."""
    text = _tidied(_read_text(path, content), path)
    # A tree takes a hundred times the memory of terse text, so these two are counted before it is built.
    limits.LAYERS.enforce(sum(text.count("<layer" + space) for space in " \t\r\n"), str(path))
    limits.XML_NODES.enforce(text.count("<") - text.count("</") + text.count("="), str(path))
    _check_attribute_count(text, path)
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_pis=True, huge_tree=True)
    try:
        root = etree.fromstring(text.encode("utf-8", "replace"), parser)
    except etree.XMLSyntaxError as error:
        cut_short = "<net" in text and "</net" not in text
        advice = " It ends too early: copy or download it again." if cut_short else ""
        raise FileError(f"{path} is not an IR file: its XML is not well formed ({error.msg}).{advice}") from None
    _check_nesting(root, path)
    return root


def _read_text(path: Path, content: bytes | None) -> str:
    try:
        with path.open("rb") if content is None else io.BytesIO(content) as file:
            start = file.read(_SNIFFED_BYTES)
            other = recognise_foreign(start, path.suffix.lower())
            if other := other or recognise_placeholder(decode_text(start).encode("utf-8", "replace")):
                raise FileError(f"{path} is {other}")
            limits.XML_BYTES.enforce(path.stat().st_size if content is None else len(content), str(path))
            return decode_text(start + file.read())
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None


def _tidied(text: str, path: Path) -> str:
    """Well-formed XML from what the vendor's lenient parser accepts. Line numbers stay true."""
    text = _without_comments(text)
    if not text.strip():
        raise FileError(f"{path} is empty.")
    if re.search(r"<!(DOCTYPE|ENTITY)", text, re.IGNORECASE):
        raise FileError(f"{path} has a DOCTYPE. IR files have none, and irkit expands no entities: remove it.")
    start = re.search(r"<[A-Za-z_]", text)
    if start is None or "\0" in text[: start.start()]:
        raise FileError(f"{path} is not an IR model: it is not XML. Pass the model's .xml.")
    # Around the root stand the declaration, the tails of nested comments, and the padding of old editors.
    end = text.find(">", text.rfind("<")) + 1 or len(text)
    root = "\n" * text.count("\n", 0, start.start()) + text[start.start() : end]
    return re.sub(r"&(?!#?\w{1,12};)", "&amp;", root)


def _without_comments(text: str) -> str:
    """A comment ends at its first `-->`, whatever it holds. Line numbers stay true."""
    kept, position = [], 0
    while (start := text.find("<!--", position)) >= 0 and (end := text.find("-->", start + 4)) >= 0:
        kept += [text[position:start], "\n" * text.count("\n", start, end)]
        position = end + 3
    return "".join([*kept, text[position:]])


def _check_attribute_count(text: str, path: Path) -> None:
    """Parsing a tag takes time quadratic in its attributes. Only a long one can have too many."""
    for tag in re.finditer(r"<[^<]{1000,}", text):
        limits.ATTRIBUTES.enforce(len(re.findall(r"""=\s*["']""", tag[0])), f"One element of {path}")


def _check_nesting(root: etree._Element, path: Path) -> None:
    level, depth = [root], 0
    while level:
        depth += 1
        limits.NESTING.enforce(depth, f"The nesting of {path}")
        level = [child for element in level for child in element if len(child)]
