"""Oversized files are refused, in a process that has little memory and time."""

import os
import subprocess
import sys

import pytest

import irkit

CAPPED_LOAD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
import irkit
try:
    model = irkit.load(sys.argv[1])
    model.save(sys.argv[1])
    [model.constant(layer) for layer in model.layers if layer.is_constant]
except irkit.IrkitError as error:
    print(error)
"""


def net(layers="", extra=""):
    return f'<net version="10"><layers>{layers}</layers>{extra}</net>'


def constant(dims, offset=0, size=4):
    port = "".join(f"<dim>{each}</dim>" for each in dims)
    data = f'<data element_type="f32" offset="{offset}" size="{size}"/>'
    return net(f'<layer id="0" name="c" type="Const">{data}<output><port id="0">{port}</port></output></layer>')


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
CASES = {
    "entity expansion": (lambda: f'<!DOCTYPE net [<!ENTITY e0 "ha">{LAUGHS}]>' + net(extra="&e9;"), "DOCTYPE"),
    "an external entity": (lambda: '<!DOCTYPE net [<!ENTITY e SYSTEM "model.bin">]>' + net(extra="&e;"), "DOCTYPE"),
    "nesting": (lambda: net(extra="<a>" * 100 + "</a>" * 100), "IRKIT_MAX_NESTING"),
    "nesting beyond the parser": (lambda: net(extra="<a>" * 100_000 + "</a>" * 100_000), "depth|IRKIT_MAX_NESTING"),
    "layers": (lambda: net('<layer id="0" type="A"/>' * 100_001), "IRKIT_MAX_LAYERS"),
    "elements": (lambda: net(extra="<a/>" * 10_000_000), "IRKIT_MAX_XML_NODES"),
    "attributes": (lambda: net(extra="<a " + " ".join(f'a{n}=">"' for n in range(500_000)) + "/>"), "MAX_ATTRIBUTES"),
    "open comments": (lambda: net(extra="<!--" * 500_000), "not well formed"),
    "a huge shape": (lambda: constant([2**32, 2**32]), "has 4 bytes"),
    "a huge empty shape": (lambda: constant([0, 2**62, 2**62], size=0), "too large"),
    "a huge blob": (lambda: constant([2**38], size=2**40), "too short"),
    "an offset that would wrap": (lambda: constant([1], offset=2**64 - 1), "too short"),
    "a negative offset": (lambda: constant([1], offset=-4), "offset -4"),
    "a huge rank": (lambda: constant([1] * 1000), "1000 dimensions"),
}


def capped_load(xml):
    if sys.platform != "linux":
        pytest.skip("the cap on memory needs Linux")
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", CAPPED_LOAD, xml], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("case", CASES)
def test_a_hostile_file_is_refused_under_caps(case, sample):
    make, expected = CASES[case]
    sample.write_text(make())
    message = capped_load(sample)
    assert any(each in message for each in expected.split("|")), message


def test_a_huge_file_is_refused_unread(sample):
    os.truncate(sample, 3 << 30)
    assert "IRKIT_MAX_XML_BYTES" in capped_load(sample)


@pytest.mark.parametrize("name", ["XML_BYTES", "XML_NODES", "LAYERS", "NESTING"])
def test_the_user_can_move_a_limit(name, sample, monkeypatch):
    variable = f"IRKIT_MAX_{name}"
    monkeypatch.setenv(variable, "3")
    with pytest.raises(irkit.IrkitError, match=f"set {variable} higher"):
        irkit.load(sample)
    monkeypatch.setenv(variable, "many")
    with pytest.raises(irkit.IrkitError, match=f"{variable} must be a number"):
        irkit.load(sample)
    monkeypatch.setenv(variable, "1e9")
    assert len(irkit.load(sample).layers) == 16
