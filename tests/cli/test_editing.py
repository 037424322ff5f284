"""The proof that follows an edit."""

import pytest

from tests.runtime.networks import Net


@pytest.mark.parametrize("edit", ["cut --output 0:last", "cut --input last", "drop last"])
def test_an_edit_at_the_second_of_two_layers_with_one_name_is_verified(edit, cli):
    net = Net()
    second = net.add("Exp", net.add("Sigmoid", net.parameter("x", (1, 4)), name="twin"))
    model = net.finished(net.add("Tanh", second, name="last"))
    for layer in model.layers[1:3]:
        layer.name, layer.outputs[0].names = "twin", ()
    model.save("m.xml")
    name, *flags = edit.split()
    done = cli(name, "m.xml", *flags, "-o", "n.xml")
    assert done.status == 0 and "Verified by running" in done.out
