"""Files as people have them read as the clean ones do, and other files are named."""

import re
import shutil

import pytest

import irkit
from irkit.ir.attributes import Attributes
from tests.ir.trees import content

NESTED = "<!-- outer <!-- inner --> tail -->"
FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "declared latin-1": lambda text: text.replace(" ?>", ' encoding="ISO-8859-1"?>').encode("latin-1"),
    "undeclared windows-1252": lambda text: text.encode("cp1252"),
    "wrongly declared utf-16": lambda text: text.replace(" ?>", ' encoding="UTF-16"?>').encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "no declaration": lambda text: text.partition("\n")[2].encode(),
    "blank lines first": lambda text: ("\n\n  " + text).encode(),
    "a comment before the declaration": lambda text: ("<!-- licence -- MIT -->\n" + text).encode(),
    "comments in values": lambda text: text.replace("<dim>", "<dim><!-- was 2 -->").encode(),
    "nested comments": lambda text: text.replace("<layer ", NESTED + "<layer ").encode(),
    "nested comments around the root": lambda text: (text.replace("<net ", NESTED + "<net ") + NESTED).encode(),
    "spaces around sizes": lambda text: re.sub(r"<dim>(\d+)", r"<dim> \1\n", text).encode(),
    "padding at the end": lambda text: (text + "\x1a\0\0").encode(),
    "a bare ampersand": lambda text: text.replace("&amp;", "&").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_untidy_file_reads_as_the_clean_one(form, sample, tmp_path):
    text = sample.read_text().replace('"conv1"', '"café R&amp;D"')
    sample.write_text(text, encoding="utf-8")
    expected = content(sample)
    sample.write_bytes(FORMS[form](text))
    irkit.load(sample).save(tmp_path / "out.xml")
    assert content(tmp_path / "out.xml") == expected


@pytest.mark.parametrize("suffixes", [(".xml", ".bin"), (".XML", ".BIN"), (".xml", ".BIN"), (".XML", ".bin")])
@pytest.mark.parametrize("given", ["xml", "bin", "folder", "parent"])
def test_the_pair_is_found_from_either_file_or_the_folder(suffixes, given, sample, tmp_path):
    folder = tmp_path / "zoo [1]" / "模型 FP16"
    folder.mkdir(parents=True)
    xml, weights = (folder / f"réseau.v1{suffix}" for suffix in suffixes)
    shutil.copy(sample, xml)
    shutil.copy(sample.with_suffix(".bin"), weights)
    (folder / f"._{xml.name}").write_bytes(b"\0\5\26\7")
    model = irkit.load({"xml": xml, "bin": weights, "folder": folder, "parent": folder.parent}[given])
    assert model.layers[1].blobs["biases"].values("FP16").tolist() == [-2, -2, -2]


def test_a_folder_with_several_models_lists_them(sample):
    shutil.copy(sample, sample.with_name("other.xml"))
    with pytest.raises(irkit.IrkitError, match=r"2 \.xml files: model\.xml, other\.xml"):
        irkit.load(sample.parent)


@pytest.mark.parametrize(
    ("start", "named"),
    [
        (b"\x08\x08\x12\x07pytorch\x1a\x032.1", "ONNX"),
        (b"\x7fELF\0\0\0\0", "compiled blob"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b"PK\x03\x04", "archive"),
        (b"\n" * 600 + b'<!DOCTYPE html>\n<html lang="en">', "web page"),
        ("<html><body>404</body></html>".encode("utf-16"), "web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        (b"404: Not Found", "not XML"),
        (b"<annotation/>", "not an IR model"),
        (b"", "empty"),
        (b'<net version="4"><layers><layer id="0"', "ends too early"),
        (b'<net version="12"><layers/></net>', "IR version 12"),
    ],
)
def test_another_kind_of_file_is_named(start, named, sample):
    sample.write_bytes(start)
    with pytest.raises(irkit.IrkitError, match=named):
        irkit.load(sample)


@pytest.mark.parametrize("path", [None, 3, b"model.xml", "a\0b", "x" * 5000])
def test_what_is_no_path_is_refused(path):
    with pytest.raises(irkit.IrkitError):
        irkit.load(path)


@pytest.mark.parametrize(("text", "value"), [("0,25", 0.25), ("-1,5e-3", -0.0015), (" 2 ", 2), ("1e-05", 1e-5)])
def test_one_number_may_have_a_decimal_comma(text, value):
    assert Attributes(a=text).number("a") == value


@pytest.mark.parametrize(
    ("text", "counts", "values"),
    [
        ("1, 2 ,3", (), (1, 2, 3)),
        ("", (), ()),
        ("2,3", (), (2, 3)),
        ("1,2, 3,4", (), (1, 2, 3, 4)),
        ("0,1; 2", (), (0.1, 2)),
        ("0,1 0,2", (), (0.1, 0.2)),
        ("0,1", (1, 4), (0.1,)),
        ("0,1,0,1,0,2,0,2", (1, 4), (0.1, 0.1, 0.2, 0.2)),
        ("1,1,2,2", (1, 4), (1, 1, 2, 2)),
        ("0.1,0.2", (1, 4), (0.1, 0.2)),
    ],
)
def test_in_a_list_a_comma_separates_unless_it_cannot(text, counts, values):
    assert Attributes(a=text).numbers("a", counts=counts) == values


@pytest.mark.parametrize("text", ["1.5", "1,5", "nan", "inf", "1e30", "9" * 30, "two"])
def test_a_bad_whole_number_is_refused_by_name(text):
    with pytest.raises(irkit.IrkitError, match="group="):
        Attributes(group=text).integer("group")
