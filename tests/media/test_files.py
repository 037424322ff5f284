import io
import struct
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from irkit import IrkitError
from irkit.media.images import read_image
from irkit.media.labels import read_labels
from irkit.media.tensor_files import read_tensors, write_npz

RGB = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
GREY = RGB[..., 0]
TURNED_LEFT = Image.Exif()
TURNED_LEFT[0x0112] = 6


@pytest.mark.parametrize(
    ("stored", "name", "options", "expected"),
    [
        (RGB, "a.bmp", {}, RGB),
        (np.dstack([RGB, GREY]), "a.png", {}, RGB),
        (GREY, "a.png", {}, np.dstack([GREY] * 3)),
        (GREY * np.uint16(257), "a.png", {}, np.dstack([GREY] * 3)),
        (GREY * np.uint16(257), "a.tif", {}, np.dstack([GREY] * 3)),
        (np.rot90(RGB), "a.png", {"exif": TURNED_LEFT}, RGB),
        (RGB, "really a png.jpg", {"format": "PNG"}, RGB),
    ],
    ids=["bmp", "rgba", "grey", "16-bit png", "16-bit tiff", "exif", "wrong suffix"],
)
def test_an_image_reads_upright_as_rgb(stored, name, options, expected, tmp_path):
    Image.fromarray(stored).save(tmp_path / name, **options)
    np.testing.assert_array_equal(read_image(tmp_path / name).rgb, expected)


def deep_colour_png():
    """Pillow cannot write one."""
    rows = b"".join(b"\0" + (row.astype(np.uint16) * 257).astype(">u2").tobytes() for row in RGB)
    chunks = [b"IHDR" + struct.pack(">2I5B", 6, 4, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    ("content", "expected", "was_16_bit"),
    [
        (deep_colour_png(), RGB, True),
        (b"P6 6 4 65535 " + RGB.repeat(2).tobytes(), RGB, True),
        (b"P5 6 4 65535 " + GREY.repeat(2).tobytes(), np.dstack([GREY] * 3), True),
        (b"P6 6 4 255 " + RGB.tobytes(), RGB, False),
    ],
    ids=["png", "ppm", "pgm", "8-bit ppm"],
)
def test_an_image_knows_that_it_lost_bits(content, expected, was_16_bit, tmp_path):
    (tmp_path / "a.png").write_bytes(content)
    picture = read_image(tmp_path / "a.png")
    np.testing.assert_array_equal(picture.rgb, expected)
    assert picture.was_16_bit == was_16_bit


def test_a_palette_with_transparency_reads_without_a_warning(tmp_path, recwarn):
    Image.fromarray(RGB).quantize(24).save(tmp_path / "a.png", transparency=bytes(range(24)))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").rgb, RGB)
    assert not recwarn.list


@pytest.mark.parametrize(
    ("content", "expected"),
    [(b"P6 90000 90000 255 ", "IRKIT_MAX_IMAGE_PIXELS"), (b"P6 9 9 255 abc", "damaged"), (b"<html>", "web page")],
)
def test_a_bad_image_is_refused(content, expected, tmp_path):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(IrkitError, match=expected):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("array", [RGB, np.asfortranarray(RGB), RGB.astype(">f4"), RGB > 9, np.float16(3), RGB[:0]])
def test_arrays_read_as_numpy_wrote_them(array, tmp_path):
    np.save(tmp_path / "a.npy", array)
    np.savez_compressed(tmp_path / "a.npz", x=array)
    np.testing.assert_array_equal(read_tensors(tmp_path / "a.npy"), array, strict=True)
    np.testing.assert_array_equal(read_tensors(tmp_path / "a.npz")["x"], array, strict=True)


def test_any_name_can_be_stored(tmp_path):
    write_npz(tmp_path / "a.npz", {"file": RGB, "/head/Conv:0": GREY})
    with np.load(tmp_path / "a.npz") as stored:
        np.testing.assert_array_equal(stored["file"], RGB)
        np.testing.assert_array_equal(stored["/head/Conv:0"], GREY)


def header(shape, dtype="<f4"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    return file.getvalue()


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (header((1,), "|O") + b"cos\nabort\n(tR.", "pickled"),
        (header((1,), "<U4") + bytes(16), "real numbers"),
        (header((2**29,)) + bytes(8), "cut short"),
        (header((2**32, 2**32)), "IRKIT_MAX_TENSOR_BYTES"),
        (header((-1,)) + bytes(8), "negative"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\x7f{", "not a sound NumPy file"),
        (b"", "not a sound NumPy file"),
    ],
    ids=["pickle", "text", "short", "huge", "negative", "long header", "empty"],
)
def test_a_header_is_not_believed(content, expected, zipped, tmp_path):
    path = tmp_path / "a.npy"
    path.write_bytes(content)
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("x.npy", content)
    tracemalloc.start()
    try:
        with pytest.raises(IrkitError, match=expected):
            read_tensors(path)
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffsky \r\ncafé, bar\r\n\r\n"),
        ("a.json", '["sky", "café, bar"]'),
        ("a.json", '{"id2label": {"1": "café, bar", "0": "sky"}}'),
    ],
)
def test_labels_come_as_lines_or_json(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert read_labels(tmp_path / name) == {0: "sky", 1: "café, bar"}


@pytest.mark.parametrize(
    "text", ["task: detect\nnames:\n  0: traffic light\n  1: no\nstride: 32\n", "nc: 2\nnames: ['traffic light', no]\n"]
)
def test_labels_come_from_the_yaml_of_an_export_or_a_data_set(text, tmp_path):
    (path := tmp_path / "metadata.yaml").write_text(text)
    assert read_labels(path) == {0: "traffic light", 1: "no"}
    path.write_text("names:\n\t0: sky")
    with pytest.raises(IrkitError, match=r"not well formed.*line 2"):
        read_labels(path)
    path.write_text("task: detect")
    with pytest.raises(IrkitError, match="under `names`"):
        read_labels(path)
