"""Products and look-ups on compressed weights, against the NumPy definitions."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import irkit
from irkit.ir.element_types import element_type
from irkit.ir.weights import Blob
from irkit.runtime.measuring import measure
from tests.runtime.native.test_kernels import AROUND_A_PANEL, PANEL
from tests.runtime.networks import Net, kernels

NAMES = {"f16": "FP16", "bf16": "BF16", "u8": "INT8", "i8": "INT8", "u4": "INT4", "i4": "INT4"}
STORED = pytest.mark.parametrize("stored", NAMES)


def compressed(net, stored, columns, depth, group=None, columns_first=True, symmetric=False):
    """As NNCF writes them."""
    kind, group = element_type(stored), group or depth
    shape = [columns, depth // group, group] if columns_first else [depth // group, group, columns]
    if kind.dtype.kind == "f":
        values = net.values(columns * depth)
        raw = values.astype(np.float16) if stored == "f16" else (values.view(np.uint32) >> 16).astype(np.uint16)
    else:
        raw = net.random.integers(0, 256, kind.bytes_for(columns * depth), np.uint8)
    codes = net.stored_const(Blob(raw.view(np.uint8), 0, raw.nbytes), kind, tuple(shape))
    weights = net.add("Convert", codes, destination_type="f32")
    if kind.dtype.kind != "f":
        shape[2 if columns_first else 1] = 1
        if not symmetric:
            weights = net.add("Subtract", weights, net.const(net.random.integers(0, 8, shape), np.float32))
        weights = net.add("Multiply", weights, net.weights(*shape))
    return net.add("Reshape", weights, [columns, depth] if columns_first else [depth, columns], special_zero=False)


def indices(net, values, dtype=np.int64):
    net.feed["indices"] = np.asarray(values, dtype)
    return net.parameter("indices", np.shape(values), dtype)


@STORED
def test_a_product_for_every_count_of_rows_and_columns(stored):
    for seed, rows in enumerate([1, 1, 1, 1, 1, 2, 3, 4, 6, 7, 10, 15, 16, 20, 241]):
        net, columns, group = Net(seed), AROUND_A_PANEL[-1 - seed % len(AROUND_A_PANEL)], 8 + seed
        depth, columns_first = group * (1 + seed % 3), seed % 4 != 1
        weights = compressed(net, stored, columns, depth, group, columns_first, symmetric=seed % 5 == 2)
        network = net.agrees(net.add("MatMul", net.input(rows, depth), weights, transpose_b=columns_first))
        assert f"matrix product, {NAMES[stored]} weights" in kernels(network, net.feed)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("shape", [(24,), (1, 24), (2, 3, 2, 5, 24)])
def test_a_product_keeps_its_tail(shape, precision, any_tiling):
    net, columns = Net(), 3 * PANEL - 1
    y = net.add("MatMul", net.input(*shape), compressed(net, "f16", columns, 24), transpose_b=True)
    y = net.add("Add", net.add("Multiply", y, net.weights(columns)), net.weights(columns))
    net.agrees(net.add("ReLU", net.add("Add", y, net.input(*net.shape(y)))), precision=precision, roundings=4)


@STORED
def test_a_row_does_not_depend_on_the_rows_beside_it(stored):
    net = Net()
    weights = compressed(net, stored, 5 * PANEL + 1, 66, 22)
    model = net.finished(net.add("MatMul", net.parameter("x", (-1, 66)), weights, transpose_b=True))
    x = net.values((20, 66))
    together = irkit.run(model, x, threads=2)[0]
    for rows in (slice(7, 8), slice(3, 12)):
        np.testing.assert_array_equal(irkit.run(model, x[rows], threads=1)[0], together[rows])


def test_every_binary16_is_widened_exactly():
    net = Net()
    table = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(-1, 64)
    weights = net.add("Convert", net.const(table), destination_type="f32")
    model = net.finished(net.add("Gather", weights, indices(net, np.arange(len(table))), net.const(0), opset=8))
    np.testing.assert_array_equal(irkit.run(model, net.feed)[0], table.astype(np.float32))


@STORED
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_look_up_gives_zeros_outside_its_table(stored, dtype):
    net, rows, ends = Net(), 2 * PANEL + 3, np.iinfo(dtype)
    places = indices(net, [[0, 1, PANEL, rows - 1, -1], [-rows, rows, -rows - 1, ends.max, ends.min]], dtype)
    network = net.agrees(net.add("Gather", compressed(net, stored, rows, 27, 9), places, net.const(0), opset=8))
    assert f"look-up, {NAMES[stored]} weights" in kernels(network, net.feed)


def test_a_look_up_at_indices_that_follow_from_shapes():
    net = Net()
    x = net.input(3, 70, 1)
    net.agrees(net.add("Gather", compressed(net, "u4", 9, 32, 16), net.add("ShapeOf", x), net.const(0), opset=8))


@pytest.mark.parametrize("use", ["columns", "short groups", "batch", "output", "convolution"])
def test_weights_that_no_narrow_kernel_takes_are_still_right(use):
    net = Net()
    weights = compressed(net, "i4", 6, 16, 2 if use == "short groups" else 8)
    if use == "columns":
        net.agrees(net.add("Gather", weights, indices(net, [3, 15]), net.const(1), opset=8))
    elif use == "batch":
        net.agrees(net.add("MatMul", net.input(2, 5, 3), net.add("Reshape", weights, [2, 3, 16], special_zero=False)))
    elif use == "convolution":
        filters = net.add("Reshape", weights, [6, 4, 2, 2], special_zero=False)
        window = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0]}
        net.agrees(net.add("Convolution", net.input(1, 4, 5, 5), filters, **window))
    else:
        net.agrees(net.add("MatMul", net.input(5, 16), weights, transpose_b=True), *[weights] * (use == "output"))


@pytest.mark.parametrize("stored", ["f16", "u8", "u4"])
def test_tied_weights_are_packed_once_and_never_as_floats(stored):
    net, rows, depth = Net(), 16384, 512
    table = compressed(net, stored, rows, depth, 128)
    rows_taken = net.add("Gather", table, indices(net, [5]), net.const(0), opset=8)
    model = net.finished(net.add("MatMul", rows_taken, table, transpose_b=True))
    irkit.run(model, net.feed)  # loads the kernels, which would count
    tracemalloc.start()
    try:
        network = irkit.compile(model)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * rows * depth
    assert measure(network, net.feed, 1).weight_bytes < 1.2 * element_type(stored).bytes_for(rows * depth)


@pytest.mark.skipif(not Path("/proc/self/smaps").exists(), reason="reads Linux's table of mapped pages")
def test_packed_pages_of_the_file_are_given_back(tmp_path):
    net = Net()
    net.finished(net.add("MatMul", net.input(1, 1024), compressed(net, "f16", 4096, 1024), transpose_b=True))
    net.model.save(tmp_path / "model.xml")
    model = irkit.load(tmp_path / "model.xml")
    np.testing.assert_array_equal(irkit.run(model, net.feed)[0], irkit.run(net.model, net.feed)[0])
    mapping = Path("/proc/self/smaps").read_text().split(str(tmp_path / "model.bin"))[1]
    assert int(mapping.split("Rss:")[1].split()[0]) < 8192 / 2  # in kB
