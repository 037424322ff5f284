"""Compressed weights keep their size in an export, and ONNX Runtime gives OpenVINO's numbers from them."""

import numpy as np
import pytest

import irkit
from tests.onnx.peer import on_onnx_runtime, onnx
from tests.onnx.test_ops import assert_export_agrees
from tests.ops.building import floats
from tests.ops.peer import assert_close, ov
from tests.ops.test_compressed_weights import RANGES

ops = ov.opset13
ROWS, DEPTH = 96, 256


def stored(kind, shape):
    random = np.random.default_rng(shape)
    values = random.integers(*RANGES[kind], shape, endpoint=True) if kind in RANGES else floats(*shape)
    return ops.convert(ov.op.Constant(getattr(ov.Type, kind), ov.Shape(shape), values.ravel().tolist()), "f32")


def scales(shape):
    return ops.convert(ops.constant(floats(*shape).astype(np.float16)), "f32")


def exported(weights, bits, folder, transposed=True):
    """The export of a product with these weights, which must take about `bits` for each."""
    x = ops.parameter([3, DEPTH], np.float32)
    product = ops.matmul(x, ops.reshape(weights, [-1, DEPTH] if transposed else [DEPTH, -1], False), False, transposed)
    assert_export_agrees(ov.Model([product], [x]), [floats(3, DEPTH)], folder / "m.xml")
    proto = irkit.to_onnx(folder / "m.xml")
    assert proto.ByteSize() * 8 / (ROWS * DEPTH) < bits + 1.9
    return proto


def types(proto):
    return [node.op_type for node in proto.graph.node]


@pytest.mark.parametrize("kind, bits", [("u8", 8), ("i8", 8), ("u4", 4), ("i4", 4), ("u2", 4), ("u6", 8)])
@pytest.mark.parametrize("has_zero_point", [False, True])
@pytest.mark.parametrize(
    "shape, factors, transposed",
    [
        ((ROWS, DEPTH), (1, 1), True),
        ((ROWS, DEPTH), (ROWS, 1), True),
        ((DEPTH, ROWS), (1, ROWS), False),
        ((ROWS, 4, 64), (ROWS, 4, 1), True),
        ((4, 64, ROWS), (4, 1, ROWS), False),
    ],
)
def test_integers_by_tensor_channel_or_group(kind, bits, has_zero_point, shape, factors, transposed, tmp_path):
    codes = stored(kind, shape) - stored(kind, factors) if has_zero_point else stored(kind, shape)
    proto = exported(codes * scales(factors), bits, tmp_path, transposed)
    assert types(proto).count("DequantizeLinear") == 1 and not {"Sub", "Mul"} & {*types(proto)}
    assert proto.opset_import[0].version == (21 if bits == 4 or len(shape) == 3 else 18)


def test_factors_that_dequantize_linear_cannot_take_follow_it(tmp_path):
    exported((stored("u8", (ROWS, DEPTH)) - floats(ROWS, 1)) * scales((ROWS, 1)), 8, tmp_path)
    (tmp_path / "other").mkdir()
    exported(stored("i4", (ROWS, 4, 8, 8)) * scales((ROWS, 4, 1, 1)), 4, tmp_path / "other")


@pytest.mark.parametrize("kind, bits", [("f16", 16), ("bf16", 16), ("nf4", 4), ("f4e2m1", 4), ("f8e4m3", 8)])
def test_narrow_floats_also_behind_a_scale_and_a_transpose(kind, bits, tmp_path):
    exported(ops.transpose(stored(kind, (DEPTH, ROWS)) * scales((1, ROWS)), [1, 0]), bits, tmp_path)


@pytest.mark.parametrize("levels, low", [(255, -1), (256, -128 / 127), (256, -0.3), (2, 0.5)])
def test_weights_behind_fake_quantize(levels, low, tmp_path):
    high = np.abs(floats(ROWS, 1))
    bounds = [high * np.float32(low), high] * 2
    assert "DequantizeLinear" in types(exported(ops.fake_quantize(floats(ROWS, DEPTH), *bounds, levels), 8, tmp_path))


@pytest.mark.parametrize("levels, low", [(1000, -1), (16, 1)])
def test_too_many_levels_or_an_empty_range_are_folded(levels, low, tmp_path):
    exported(ops.fake_quantize(floats(ROWS, DEPTH), *np.float32([low, 1] * 2), levels), 32, tmp_path)


def test_tied_weights_are_stored_once(tmp_path):
    ids = ops.parameter([5], np.int64)
    table, head = (stored("u8", (ROWS, DEPTH)) * scales((ROWS, 1)) for _ in range(2))
    model = ov.Model([ops.matmul(ops.gather(table, ids, 0), head, False, True)], [ids])
    assert_export_agrees(model, [np.arange(5)], tmp_path / "m.xml")
    assert irkit.to_onnx(tmp_path / "m.xml").ByteSize() < 1.2 * ROWS * DEPTH


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "nearest"])
def test_grid_sample_takes_the_names_of_the_newer_opset(mode, tmp_path):
    grid = ops.parameter([1, 2, 2, 2], np.float32)
    sampled = ops.grid_sample(stored("u4", (1, 1, 3, 3)), grid, {"mode": mode})  # an odd number of half bytes
    assert_export_agrees(ov.Model([sampled], [grid]), [floats(1, 2, 2, 2)], tmp_path / "m.xml")


@pytest.fixture
def large(tmp_path, monkeypatch):
    """A model with two matrices, which counts as too large for one file."""
    monkeypatch.setattr("irkit.onnx.saving.LARGEST_FILE", 10_000)
    x = ops.parameter([1, 50], np.float32, name="x")
    product = ops.matmul(ops.matmul(x, floats(50, 51), False, False), floats(51, 52), False, False)
    ov.save_model(ov.Model([product], [x]), tmp_path / "large.xml", compress_to_fp16=False)
    return tmp_path / "large.xml"


def test_a_large_model_gets_external_data(large, cli, tmp_path):
    done = cli("convert", large, "-o", "large.onnx")
    assert done.status == 0 and "Verified by running" in done.out and "large.onnx.data" in done.out
    assert (tmp_path / "large.onnx").stat().st_size < 1000
    session = pytest.importorskip("onnxruntime").InferenceSession("large.onnx")
    assert_close(session.run(None, {"x": floats(1, 50)})[0], floats(1, 50) @ floats(50, 51) @ floats(51, 52))
    (tmp_path / "large.onnx").unlink()
    refused = cli("convert", large, "-o", "large.onnx")
    assert refused.status != 0 and "large.onnx.data" in refused.err


def test_python_writes_the_same_pair_and_returns_the_whole_model(large, tmp_path):
    proto, feed = irkit.to_onnx(large, str(tmp_path / "out" / "m.onnx")), {"x": floats(1, 50)}
    assert sorted(each.name for each in (tmp_path / "out").iterdir()) == ["m.onnx", "m.onnx.data"]
    [whole], [loaded] = (on_onnx_runtime(each, feed).values() for each in (proto, onnx.load(tmp_path / "out/m.onnx")))
    np.testing.assert_array_equal(whole, loaded)


def test_a_failed_save_leaves_the_old_pair(large, tmp_path, monkeypatch):
    old = [tmp_path / "m.onnx", tmp_path / "m.onnx.data"]
    for path in old:
        path.write_bytes(b"old")
    outcomes = iter([None, OSError(28, "No space left on device")])

    def fsync(descriptor):
        if error := next(outcomes):
            raise error

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(irkit.IrkitError, match="No space left"):
        irkit.to_onnx(large, old[0])
    assert [path.read_bytes() for path in old] == [b"old"] * 2 and not list(tmp_path.glob(".irkit*"))
