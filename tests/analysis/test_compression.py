"""The layers that widen stored weights, and what `info` says of them."""

import numpy as np
import pytest

from irkit.analysis.compression import dequantisations
from irkit.analysis.summary import summary
from tests.runtime.native.test_widening import compressed
from tests.runtime.networks import Net


@pytest.mark.parametrize(
    ("types", "said"), [(["u4", "u8"], "INT4 and INT8 weights"), (["i8", "u8"], "INT8 weights"), (["f16"], None)]
)
def test_a_summary_names_the_commonest_integers_first(types, said):
    net = Net()
    x = net.input(1, 16)
    products = [
        net.add("MatMul", x, compressed(net, each, 6 - i, 16), transpose_b=True) for i, each in enumerate(types)
    ]
    assert summary(net.finished(*products))["compression"] == said


def test_a_chain_ends_where_the_order_of_its_steps_would_change():
    net = Net()
    codes, scale = net.const(np.ones((4, 8)), np.uint8), net.weights(4, 1)
    floats = net.add("Convert", codes, destination_type="f32")
    scaled = net.add("Multiply", scale, floats)
    shifted_late, on_integers = net.add("Subtract", scaled, 1.0), net.add("Subtract", codes, 2)
    by_data, spread = net.add("Multiply", floats, net.input(4, 1)), net.add("Multiply", floats, net.weights(2, 1, 1))
    found = dequantisations(net.model)
    assert (found[scaled].stored.name, found[scaled].scale, found[scaled].zero_point) == ("u8", scale, None)
    assert not {codes, shifted_late, on_integers, by_data, spread} & set(found)
