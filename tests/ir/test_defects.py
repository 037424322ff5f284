import pytest

import irkit
from tests.cli.models import passing

SINK = 'name="x_sink" type="Result" version="opset1"><input>'


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ('type="Parameter"', 'type="Result"', "dangling-edge"),
        ('type="Convert"', 'type="Parameter"', "dangling-edge"),
        (SINK, f'{SINK}<port id="7"/>', "invalid-layer"),
        (SINK, SINK.replace("<input>", '<output><port id="1"/></output><input>'), None),
    ],
    ids=["a Result feeds a layer", "an input is fed", "a Result has two inputs", "a Result has an idle output"],
)
def test_the_ends_of_the_graph_have_the_right_ports(old, new, rule, tmp_path):
    xml = passing(tmp_path / "m.xml", x=(1,))
    xml.write_text(xml.read_text().replace(old, new))
    assert [defect.rule for defect in irkit.load(xml).defects] == ([rule] if rule else [])
    assert irkit.lint(xml).ok == (rule is None)
