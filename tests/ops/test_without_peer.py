"""What OpenVINO writes but cannot run, or runs only roughly, against its definition."""

import math

import numpy as np
import pytest

import irkit
from irkit.ops.reference import run_op
from tests.ops import peer
from tests.ops.building import floats, ints, parsed
from tests.ops.drawing import Case, Const


def computed(name, case, folder, backend="reference"):
    model, feed = peer.one_layer_model(name, 17, case)
    peer.ov.save_model(model, path := folder / f"{name}.xml", compress_to_fp16=False)
    found = list(irkit.run(path, feed, backend=backend).values())
    assert [each.shape for each in found] == [tuple(each.shape) for each in model.outputs]
    return found


@pytest.mark.parametrize("backend", peer.BACKENDS)
def test_rows_meet_the_weights_of_their_group(backend, tmp_path):
    x, weights = floats(6, 5), floats(4, 3, 5)
    [found] = computed("GroupedMatMul", Case(x, Const(weights), ints(2, 2, 5, 6)), tmp_path, backend)
    peer.assert_close(found, np.einsum("rk,rnk->rn", x, weights[[0, 0, 2, 2, 2, 3]]))


def test_without_offsets_a_batch_item_is_a_group(tmp_path):
    x, weights = floats(4, 2, 5), floats(4, 3, 5)
    wanted = np.einsum("gmk,gnk->gmn", x, weights)
    peer.assert_close(computed("GroupedMatMul", Case(x, Const(weights)), tmp_path)[0], wanted)
    from tests.onnx.peer import on_onnx_runtime

    [exported] = on_onnx_runtime(irkit.to_onnx(tmp_path / "GroupedMatMul.xml"), {"input0": x}).values()
    peer.assert_close(exported, wanted)


@pytest.mark.parametrize("ends", [(3, 2), (1, 3), (-1, 4)])
def test_offsets_must_cover_the_rows(ends):
    with pytest.raises(irkit.IrkitError, match="must rise to its 4 rows"):
        run_op(parsed("GroupedMatMul", 17), [floats(4, 5), floats(2, 3, 5), ints(*ends)])


@pytest.mark.parametrize("order", ["RGB", "BGR"])
@pytest.mark.parametrize("single_plane", [False, True])
def test_openvino_decodes_a_frame_to_the_same_image(order, single_plane, tmp_path):
    image = (floats(2, 2, 3, 3) * 127 + 128).repeat(2, 1).repeat(2, 2)
    planes = computed(f"{order}toNV12", Case(image, single_plane=single_plane), tmp_path)
    [decoded] = peer.peer_outputs(*_saved(f"NV12to{order}", planes, tmp_path))
    np.testing.assert_allclose(decoded, image, atol=0.5)  # both matrices are given to three digits


def _saved(name, operands, folder):
    model, feed = peer.one_layer_model(name, 8, Case(*operands))
    peer.ov.save_model(model, folder / "decoder.xml")
    return folder / "decoder.xml", feed


def test_chroma_is_the_mean_of_four_pixels(tmp_path):
    red_and_black = np.uint8([[[[255, 0, 0], [0, 0, 0]]] * 2])
    luma, chroma = computed("RGBtoNV12", Case(red_and_black, single_plane=False), tmp_path)
    assert (luma.ravel().tolist(), chroma.ravel().tolist()) == ([82, 16, 82, 16], [109, 184])


def test_the_inverse_error_function_keeps_its_digits_at_both_ends():
    x = np.float32([1e-30, -9e-5, 2e-4, 0.5, -0.9978, 1 - 2**-24])
    [found] = run_op(parsed("ErfInv", 17), [x])
    np.testing.assert_allclose([math.erf(each) for each in found], x, rtol=2e-7)
    np.testing.assert_allclose([math.erfc(abs(each)) for each in found], 1 - np.abs(x), rtol=3e-6)
