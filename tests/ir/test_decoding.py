import pytest

from irkit.ir.decoding import decode_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"]
# A detector that weighs letters takes each of these for something else.
WESTERN = ["0\n#\n", "sky\npiñata\n", "°C\r\nµm\r\n", "naïve \u2013 “x”\n", "größe\n", "a+AGE-b ~{x~}\n", ""]
MIXED = "a\nщи\npiñata\nn01440764\n猫\n😀\n"


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("text", WESTERN)
def test_short_western_text(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", UNICODE)
def test_several_scripts_at_once(encoding):
    assert decode_text(MIXED.encode(encoding)) == MIXED


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding):
    text = "<dim>1</dim>\n" * 100_000 + "é"
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("name", "declared", "encoding"),
    [
        ("café", "ISO-8859-1", "latin-1"),
        ("łódź", "ISO-8859-2", "iso8859-2"),
        ("свёртка", "windows-1251", "cp1251"),
        ("畳み込み", "Shift_JIS", "shift_jis"),
        ("卷积", "GBK", "gbk"),
        ("café", "UTF-8", "cp1252"),
        ("café", "UTF-16", "utf-8"),
        ("café", "UTF-8", "utf-16"),
        ("café", "ISO-8859-1", "utf-8-sig"),
        ("café", "ISO-8859-1", "utf-8"),
        ("свёртка", "windows-1251", "utf-8"),
        ("café", "hex", "utf-8"),
        ("café", "rot13", "utf-8"),
        ("café", "unheard-of", "utf-8"),
    ],
)
def test_a_declaration_counts_where_it_can_be_true(name, declared, encoding):
    text = f'<?xml version="1.0" encoding="{declared}"?><net name="{name}"/>'
    assert decode_text(text.encode(encoding)) == text


def test_bytes_of_an_unknown_encoding_spoil_only_themselves():
    assert decode_text(b"<!-- \x81\x8d --><net/>").endswith(" --><net/>")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_stray_last_byte_spoils_only_itself(encoding):
    assert decode_text(MIXED.encode(encoding) + b"\n") == MIXED + "\ufffd"
