"""The expected values are what OpenVINO's own releases made of these bytes."""

import numpy as np
import pytest

import irkit
from irkit.ir.element_types import element_type
from irkit.ir.weights import Blob
from tests.checker.models import built

BYTES = np.uint8([27, 228, 77, 9, 200, 31])
MAKERS = [
    ("u2", "2025.2.0", 2, [0, 1, 2, 3, 3, 2, 1, 0]),
    ("u2", "2025.3.0", 2, [3, 2, 1, 0, 0, 1, 2, 3]),
    ("u3", "2026.4.1", 3, [0, 5, 2, 3, 7, 6, 1, 4]),
    ("u3", "2026.5.1", 3, [3, 3, 0, 2, 6, 3, 3, 2]),
    ("u6", "2024.1.0", 6, [17, 11, 62, 20, 0, 25, 60, 56]),
    ("u6", "2024.1.0", 6, [17, 11, 62, 20, 0]),
    ("u6", "2026.5.1", 6, [27, 16, 30, 19, 9, 32, 60, 7]),
]


def written_by(folder, kind, maker, size, values):
    """A model whose output, for an input of 1, is its weights."""

    def make(g):
        weights = g.stored_const(Blob.of(BYTES[:size]), element_type(kind), (1, len(values)))
        return g.add("MatMul", g.input((1, 1), np.float32), g.add("Convert", weights, destination_type="f32"))

    path = folder / "made.xml"
    built(make, 11).save(path)
    record = f'<rt_info><Runtime_version value="{maker}-1-abc"/></rt_info></net>'
    path.write_text(path.read_text().replace("</net>", record))
    return irkit.load(path)


def weights_seen(model):
    return irkit.run(model, np.ones((1, 1), np.float32))[model.outputs[0].name].ravel().tolist()


@pytest.mark.parametrize(("kind", "maker", "size", "values"), MAKERS)
def test_constants_are_read_as_their_maker_packed_them(tmp_path, kind, maker, size, values):
    model = written_by(tmp_path, kind, maker, size, values)
    assert irkit.lint(model).ok
    assert weights_seen(model) == values
    model.save(tmp_path / "again.xml")
    assert weights_seen(irkit.load(tmp_path / "again.xml")) == values


@pytest.mark.parametrize(("kind", "maker", "size", "values"), MAKERS)
@pytest.mark.parametrize("release", ["2024.6", "2026.5"])
def test_a_release_of_the_other_order_is_warned_of_and_gets_bytes(tmp_path, kind, maker, size, values, release):
    model = written_by(tmp_path, kind, maker, size, values)
    differs = (maker in ("2025.3.0", "2026.5.1")) != (release == "2026.5")
    assert any(each.rule == "misread-type" for each in irkit.check(model, "cpu", release).findings) == differs
    converted = irkit.convert(model, release=release)
    (weights,) = converted.find(type="Const")
    assert weights.attributes["element_type"] == ("u8" if differs else kind)
    assert converted.constant(weights).ravel().tolist() == values


def test_packed_values_are_not_saved_under_another_maker(tmp_path):
    model = written_by(tmp_path, *MAKERS[0]).copy()
    model.extras = ()
    with pytest.raises(irkit.IrkitError, match="not packed as the maker"):
        model.save(tmp_path / "other.xml")
