import numpy as np
import pytest

import irkit
from irkit.analysis.dataflow import OPEN, Dataflow
from irkit.ir.attributes import Attributes
from irkit.ir.model import Element, Layer, Port, Ref
from irkit.ir.weights import Blob
from irkit.ops.base import Fact
from tests.conversion.models import Graph, legacy_chain, legacy_loop, run
from tests.legacy.building import Fed, OneLayer

PLACES = np.arange(4000)
SIGNAL = (PLACES % 7).astype(np.float32)  # exact in FP16, and neighbours differ
ODD = [2049.0, 3001.0]


def names(model, layer_ids):
    return {layer.name for layer in map(model.layer, layer_ids) if not (layer.is_constant or layer.is_result)}


def best(g, x):
    return g.add_many("TopK", x, g.const(1), axis=0, mode="max", sort="value")[1]


def picked(g, x, indices):
    return g.add("Gather", x, g.cast(indices, np.int64), g.const(0))


def test_constants_shapes_and_data_are_told_apart():
    g = Graph((-1, 4))
    weight = g.add("Negative", g.const([1.0]), name="weight")
    size = g.add("Abs", g.add("ShapeOf", g.x, name="shape"), name="size")
    found = g.add("NonZero", g.add("Add", g.x, weight, name="sum"), name="found", output=Fact((2, -1), np.int64))
    count, own = g.add("ShapeOf", found, name="count"), g.add("ShapeOf", size, name="rank")
    flow = Dataflow(g.ending(count, own))
    assert names(g.model, flow.constant) == {"weight", "shape", "size", "rank"}
    assert names(g.model, flow.fixed) == {"weight", "rank"}
    assert names(g.model, flow.varying) == {"found"}
    assert count.layer in flow.shape_only and weight.layer not in flow.shape_only | flow.from_inputs
    assert [flow.is_data(each) for each in (g.x, found, count, weight)] == [True, True, False, False]


@pytest.mark.parametrize("type", ["RandomUniform", "ReadValue"])
def test_what_differs_from_run_to_run_is_no_constant(type):
    g = Graph()
    source = Port(0, (1,), source=g.const([1.0]))
    layer = g.model.add(Layer(g.model.new_id(), "n", type, "opset8", inputs=[source], outputs=[Port(1, (1,))]))
    flow = Dataflow(g.model)
    assert layer.id not in flow.constant | flow.fixed


def test_a_broken_graph_is_borne_with():
    g = Graph((4000,))
    first = g.add("ReLU", g.x)
    indices = best(g, g.add("Abs", first))
    held = g.cast(indices, np.float32)
    g.model.layer(first.layer).inputs[0].source = held
    g.model.layer(indices.layer).attributes["axis"] = "9"
    g.model.layer(indices.layer).inputs[1].source = None
    assert Dataflow(g.model).float_indices == {held: OPEN}


def test_a_long_chain_needs_no_recursion():
    g = Graph((4000,))
    start = indices = g.const(ODD)
    for _ in range(3000):
        indices = g.add("Abs", indices)
    assert Dataflow(g.ending(picked(g, g.x, indices))).index_constants >= {g.model.layer(start.layer)}


@pytest.mark.parametrize(
    ("make", "places"),
    [
        (best, 4000),
        (lambda g, x: g.add("Add", best(g, x), 1), 4001),
        (lambda g, x: g.add("Add", g.add("Multiply", best(g, x), 10), best(g, x)), 3999 * 11 + 1),
        (lambda g, x: g.add("FloorMod", best(g, x), 80), OPEN),
        (lambda g, x: g.add("NonZero", x, output=Fact((1, -1), np.int64)), 4000),
        (lambda g, x: g.add("Bucketize", x, g.const([0.0, 1.0])), 3),
    ],
)
def test_an_index_in_a_float_has_the_range_of_its_maker(make, places):
    g = Graph((4000,))
    held = g.cast(make(g, g.x), np.float32)
    joined = g.add("Concat", held, held, axis=0)
    assert Dataflow(g.ending(joined)).float_indices == {held: places, joined: places}


def test_a_float_that_is_read_as_an_index_has_the_range_of_its_reader():
    g = Graph((2,))
    embedded = picked(g, g.const(SIGNAL), g.x)
    assert Dataflow(g.ending(g.add("ReLU", embedded))).float_indices == {g.x: 4000}


def in_a_branch(g, make_body, *operands):
    """An If that is always true, with the same body on both sides."""
    inner = Graph(g.shape(operands[0]))
    parameters = [inner.x, *(inner.parameter(f"p{n}", g.shape(each)) for n, each in enumerate(operands[1:]))]
    result = make_body(inner, *parameters)
    body = inner.ending(result)
    lines = [("input", n, ref.layer) for n, ref in enumerate(parameters, 1)] + [("output", 0, body.sinks[0].id)]
    port_map = tuple(Element(tag, Attributes.of(external_port_id=n, internal_layer_id=at)) for tag, n, at in lines)
    ports = [Port(n, g.shape(ref), source=ref) for n, ref in enumerate([g.const(True, bool), *operands])]
    layer = Layer(g.model.new_id(), "if", "If", "opset8", inputs=ports, outputs=[Port(9, inner.shape(result), "FP32")])
    layer.bodies = {"then_body": body, "else_body": body.copy()}
    layer.extras = tuple(Element(f"{side}_port_map", children=port_map) for side in ("then", "else"))
    return Ref(g.model.add(layer).id)


def test_an_index_is_followed_out_of_a_body():
    g = Graph((4000,))
    held = in_a_branch(g, lambda inner, x: inner.cast(best(inner, x), np.float32), g.x)
    assert Dataflow(g.ending(held)).float_indices == {held: 4000}


INDEX_CONSTANTS = {
    "converted": lambda g: picked(g, g.x, g.const(ODD)),
    "matrix": lambda g: picked(g, g.x, g.reshape(g.const([ODD]), (2,))),
    "computed": lambda g: picked(g, g.x, g.add("Add", g.const([2048.0, 3000.0]), g.const([1.0]))),
    "in a body": lambda g: in_a_branch(g, lambda inner, x: picked(inner, x, inner.const(ODD)), g.x),
    "into a body": lambda g: in_a_branch(g, picked, g.x, g.const(ODD)),
}
MEETING_DATA = {
    "offset": lambda g: picked(g, g.x, g.add("Add", g.cast(best(g, g.x), np.float32), g.const(np.subtract(ODD, 6)))),
    "scaled data": lambda g: picked(g, g.x, g.add("Multiply", picked(g, g.x, g.const([1])), g.const(ODD))),
    "out of a body": lambda g: picked(g, g.x, in_a_branch(g, lambda inner, x: inner.const(ODD), g.x)),
}


@pytest.mark.parametrize("name", [*INDEX_CONSTANTS, *MEETING_DATA])
def test_conversion_rounds_no_index_constant(name):
    g = Graph((4000,))
    half = irkit.convert(g.ending((INDEX_CONSTANTS | MEETING_DATA)[name](g)), precision="fp16")
    assert run(half, SIGNAL)[0].tolist() == [2049 % 7, 3001 % 7]


@pytest.mark.parametrize("name", INDEX_CONSTANTS)
def test_an_fp16_run_rounds_no_constant_index(name):
    g = Graph((4000,))
    model = g.ending(INDEX_CONSTANTS[name](g))
    assert irkit.run(model, SIGNAL, "fp16", backend="reference")[0].tolist() == [2049 % 7, 3001 % 7]


def test_a_constant_that_meets_an_index_stays_and_a_weight_above_it_does_not():
    g = Graph((4000,))
    weight, label = g.const(np.full(4000, 0.1)), g.const([2049.0])
    is_label = g.add("Equal", g.cast(best(g, g.add("Multiply", g.x, weight)), np.float32), label)
    half = irkit.convert(g.ending(is_label), precision="fp16")
    assert run(half, PLACES == 2049)[0].item()
    assert [each.outputs[0].shape for each in half.layers if each.attributes.get("element_type") == "f16"] == [(4000,)]


@pytest.mark.parametrize(
    "layer",
    [
        OneLayer("Gather", [Fed(SIGNAL), np.array(ODD)], {"axis": 0}),
        OneLayer("OneHot", [np.array(ODD)], {"depth": 4000}),
        OneLayer("Range", [np.array([0.0]), np.array([2049.0]), np.array([1.0])]),
    ],
    ids=str,
)
def test_a_legacy_index_constant_is_refused_rather_than_rounded(layer, tmp_path):
    with pytest.raises(irkit.IrkitError, match="indices above 2048"):
        irkit.convert(layer.write(tmp_path)[0], precision="fp16")


def test_a_legacy_argmax_is_rounded_in_an_fp16_run(tmp_path):
    layer = OneLayer("ArgMax", [Fed(np.eye(1, 3000, 2049))], {"top_k": 1, "axis": 1})
    assert layer.run(tmp_path, precision="fp16")[0].item() == 2048


def test_a_legacy_index_grows_through_sums_and_products():
    model = legacy_chain(
        ("ArgMax", {"axis": 1, "top_k": 1}, (1, 1)),
        ("Power", {"power": 1, "scale": 99, "shift": 0}),
        ("Eltwise", {"operation": "sum"}),
        shape=(1, 50),
    )
    model.layer(3).inputs.append(Port(2, (1, 1), source=Ref(1)))
    assert Dataflow(model).float_indices == {Ref(1): 50, Ref(2): 49 * 99 + 1, Ref(3): 49 * 100 + 1}


def test_an_index_is_followed_out_of_a_legacy_body():
    model = legacy_loop(("ArgMax", {"axis": 1, "top_k": 1}, (1, 1)), shape=(1, 3000))
    assert Dataflow(model).float_indices == {Ref(1): 3000}


@pytest.mark.parametrize("inside", [True, False])
def test_a_constant_that_a_legacy_body_reads_as_an_index_is_not_rounded(inside):
    model = legacy_loop(("Gather", {"axis": 0}, (2,)), shape=(4000,))
    loop, body = model.layer(1), model.layer(1).bodies["body"]
    blobs = {"custom": Blob.of(np.float32(ODD))}
    (body if inside else model).add(Layer(9, "at", "Const", outputs=[Port(0, (2,))], blobs=blobs, precision="FP32"))
    body.layer(1).inputs.append(Port(2, (2,), source=Ref(9) if inside else None))
    if not inside:
        loop.inputs.append(Port(2, (2,), source=Ref(9)))
        feed = Element("input", Attributes.of(external_port_id=2, internal_layer_id=1, internal_port_id=2))
        loop.extras = (Element("port_map", children=(*loop.extras[0].children, feed)),)
    assert run(model, SIGNAL)[0].tolist() == [2049 % 7, 3001 % 7]
    with pytest.raises(irkit.IrkitError, match="indices above 2048"):
        irkit.convert(model, precision="fp16")
