"""`irkit info` and `irkit lint`."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import irkit
from irkit.analysis.cost import layer_flops, parameter_count
from irkit.analysis.summary import summary
from irkit.cli import main
from irkit.legacy.upgrade import upgrade
from tests.legacy.building import OneLayer
from tests.support import CORPUS, SAMPLES, needs_corpus

SAMPLE = SAMPLES / "segmenter.xml"


def invoke(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def test_info_needs_only_the_xml(sample):
    size = sample.with_suffix(".bin").stat().st_size
    sample.with_suffix(".bin").unlink()
    facts = json.loads(invoke("info", sample, "--json").stdout)
    assert (facts["ir_version"], facts["precision"], facts["parameters"]) == (4, "FP16", size // 2)
    assert facts["inputs"] == [{"name": "data", "shape": [1, 3, 128, 192], "dtype": "float32"}]
    assert facts["layer_counts"]["ArgMax"] == 1 and facts["layers"] == sum(facts["layer_counts"].values())
    assert "argmax  [1,1,128,192]" in invoke("info", "-m", sample).stdout


@pytest.mark.parametrize(
    ("type", "output", "places"), [("Convolution", (2, 6, 3, 5), 3 * 5), ("Deconvolution", (2, 6, 7, 9), 5 * 7)]
)
def test_costs_are_the_same_in_both_generations(type, output, places, tmp_path):
    count = 6 * 2 * 3 * 3
    layer = OneLayer(type, [(2, 4, 5, 7)], {"kernel": (3, 3), "output": 6, "group": 2}, {"weights": count}, [output])
    legacy = irkit.load(layer.write(tmp_path)[0])
    for model in (legacy, upgrade(legacy).model):
        assert sum(layer_flops(model, each) for each in model.layers) == 2 * count * 2 * places
        assert parameter_count(model) == count


@needs_corpus
@pytest.mark.parametrize(
    ("file", "name", "applied_by"),
    [
        ("layers/pre-process-mean-image", "pre-process mean", "graph"),
        ("layers/pre-process-scale-is-ignored", "pre-process scale", "nobody"),
        ("topologies/yolo11n-v11-fp16.xml", "scale_values", "caller"),
        ("topologies/googlenet-v1-v6-fp16.xml", "mean_values", "graph"),
    ],
)
def test_info_says_who_applies_recorded_preprocessing(file, name, applied_by):
    steps = summary(irkit.load(CORPUS / file))["preprocessing"]
    assert (name, applied_by) in [(step["name"], step["applied_by"]) for step in steps]


def test_lint_exits_by_the_worst_file(sample, tmp_path):
    assert invoke("lint", sample).exit_code == 0
    sample.with_suffix(".bin").write_bytes(bytes(10))
    result = invoke("lint", SAMPLE, sample)
    assert result.exit_code == 1 and "no findings" in result.stdout and "too short" in result.stdout
    result = invoke("lint", tmp_path / "absent.xml", sample)
    assert result.exit_code == 2 and "does not exist" in result.output and "too short" in result.output


def test_lint_prints_one_json_document_for_each_file(sample):
    sample.with_suffix(".bin").unlink()
    one, both = (json.loads(invoke("lint", *paths, "--json").stdout) for paths in ([sample], [SAMPLE, sample]))
    assert one["ok"] and [each["rule"] for each in one["findings"]] == ["weights-missing"]
    assert both[1] == one and both[0]["findings"] == []


def test_control_characters_in_names_stay_text(sample):
    sample.write_text(sample.read_text().replace('name="argmax"', 'name="a&#155;2J"').replace("ArgMax", "Odd"))
    for command in ("info", "lint"):
        assert "a\\x9b2J" in invoke(command, sample).stdout


@pytest.mark.parametrize("command", ["info", "lint"])
def test_numba_is_not_imported(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "irkit", command, SAMPLE]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "lxml" in imports and "numba" not in imports
