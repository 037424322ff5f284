"""Seeded damage to an IR pair. Most of it keeps the XML well formed, to get past the parser."""

import copy
import random
from xml.etree import ElementTree

SIZES = ["0", "1", "2", "3", "5", "17", "64", "-1", "65536", "2147483648", "4611686018427387904"]
ODD_TEXTS = [*SIZES, "", " ", "-2", "-7", "0.5", "1e-30", "1e308", "nan", "inf", "0,5", "1,1,1", "?", "true", "é[/b]"]
PRECISIONS = [
    "FP32",
    "FP16",
    "I32",
    "I64",
    "U8",
    "BOOL",
    "BIN",
    "MIXED",
    "f32",
    "f16",
    "i64",
    "u4",
    "boolean",
    "string",
]
TYPES = [
    "Input", "Parameter", "Const", "Result", "Convolution", "GroupConvolution", "Deconvolution", "Pooling", "MaxPool",
    "AvgPool", "Eltwise", "Add", "Multiply", "Concat", "Split", "Reshape", "Interp", "Interpolate", "Resample",
    "ScaleShift", "FullyConnected", "MatMul", "SoftMax", "ArgMax", "TopK", "ReLU", "PReLU", "Clamp", "Power",
    "Permute", "Transpose", "Pad", "Tile", "Crop", "Gather", "Squeeze", "ShapeOf", "ReduceMean", "MVN", "Norm",
    "Convert", "DetectionOutput", "PriorBox", "RegionYolo", "TensorIterator", "Loop", "If", "LSTMCell",
    "FakeQuantize", "Broadcast", "Select", "Unknown",
]  # fmt: skip


def mutate(xml, weights, seed):
    """The bytes of both files after one to three changes. The weights may come back as None."""
    rng = random.Random(seed)
    root = ElementTree.fromstring(xml)
    changes = rng.choices(list(CHANGES), list(CHANGES.values()), k=rng.choice([1, 1, 1, 2, 3]))
    for change in changes:
        if change not in (damage_text, damage_weights):
            change(root, rng)
    xml = ElementTree.tostring(root)
    return (
        damage_text(xml, rng) if damage_text in changes else xml,
        damage_weights(weights, root, rng) if damage_weights in changes else weights,
    )


def some(root, path, rng):
    found = root.findall(path)
    return rng.choice(found) if found else ElementTree.Element("nothing")


def change_operation_attribute(root, rng):
    change_attribute_of(some(root, ".//data", rng), rng)


def change_any_attribute(root, rng):
    change_attribute_of(rng.choice([each for each in root.iter() if each.attrib] or [root]), rng)


def change_attribute_of(element, rng):
    name = rng.choice(sorted(element.attrib) or ["axis"])
    items = element.attrib.pop(name, "").split(",")
    if name in ("precision", "element_type", "destination_type"):
        element.set(name, rng.choice(PRECISIONS))
    elif rng.random() < 0.85:
        items[rng.randrange(len(items))] = rng.choice(ODD_TEXTS)
        element.set(name, ",".join(items))


def change_one_size(root, rng):
    some(root, ".//dim", rng).text = rng.choice(ODD_TEXTS)


def change_a_size_everywhere(root, rng):
    """The edges still agree, as in a file that was scaled by hand."""
    old, new = some(root, ".//dim", rng).text, rng.choice(SIZES)
    for dim in root.iter("dim"):
        dim.text = new if dim.text == old else dim.text
    for data in root.findall(".//data[@shape]"):
        data.set("shape", ",".join(new if each.strip() == old else each for each in data.get("shape").split(",")))


def change_a_type(root, rng):
    some(root, ".//layers/layer", rng).set("type", rng.choice(TYPES))


def change_a_name(root, rng):
    some(root, ".//layers/layer", rng).set("name", some(root, ".//layers/layer", rng).get("name", ""))


def change_the_version(root, rng):
    root.set("version", rng.choice(["2", "7", "10", "11"]))


def rewire(root, rng):
    edge, other = some(root, ".//edge", rng), some(root, ".//edge", rng)
    edge.attrib.update({name: other.get(name, "0") for name in ("from-layer", "from-port")})


def remove_or_repeat(root, rng):
    parent = rng.choice([each for each in root.iter() if len(each)] or [root])
    if len(parent):
        child = rng.choice(parent)
        parent.remove(child) if rng.random() < 0.6 else parent.append(copy.deepcopy(child))


def damage_text(xml, rng):
    start = rng.randrange(len(xml))
    end = rng.choice([start, start + 1, start + 20, len(xml)])
    return xml[:start] + rng.choice([b"", b"<", b"<!--", b"&", b'"', rng.randbytes(3)]) + xml[end:]


def damage_weights(weights, root, rng):
    """Mostly within one blob, and often a small one: those hold shapes and axes."""
    if rng.random() < 0.15:
        return rng.choice([None, b"", weights[: len(weights) // 2], weights + b"\0"])
    offset = some(root, ".//*[@offset][@size]", rng).get("offset", "")
    start = min(int(offset) if offset.isdecimal() else 0, len(weights)) + rng.choice([0, 0, 4, 8, 16])
    patch = rng.choice([bytes(8), b"\xff" * 8, b"\x00\x7c", b"\x03", b"\xff\xff\xff\x7f", rng.randbytes(8)])
    return (weights[:start] + patch + weights[start + len(patch) :])[: len(weights)]


CHANGES = {
    change_operation_attribute: 8,
    change_any_attribute: 4,
    change_one_size: 2,
    change_a_size_everywhere: 4,
    change_a_type: 3,
    change_a_name: 0.5,
    change_the_version: 0.3,
    rewire: 2,
    remove_or_repeat: 4,
    damage_text: 0.7,
    damage_weights: 3,
}
