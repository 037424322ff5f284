"""Lint of the .bin."""

import numpy as np
import pytest

import irkit
from irkit.legacy.upgrade import upgrade
from tests.legacy.building import OneLayer


@pytest.fixture(params=["legacy", "modern"])
def path(request, sample):
    if request.param == "modern":
        upgrade(irkit.load(sample)).model.save(sample)
    return sample


def only_finding(path):
    [finding] = irkit.lint(path).findings
    return finding


def rewrite(path, change):
    weights = path.with_suffix(".bin")
    content = weights.read_bytes()
    weights.write_bytes(change(content))
    return len(content)


def product(weights, precision="FP32"):
    return OneLayer("FullyConnected", [(1, 8)], {"out-size": 2}, {"weights": weights}, precision=precision)


def test_a_missing_file_is_a_note(path):
    path.with_suffix(".bin").unlink()
    finding = only_finding(path)
    assert (finding.rule, finding.severity) == ("weights-missing", "note")


def test_a_short_file_gives_both_sizes(path):
    needed = rewrite(path, lambda content: content[:1001])
    finding = only_finding(path)
    assert (finding.rule, finding.severity) == ("weights-short", "error")
    assert f"{needed:,}" in finding.message and "1,001" in finding.message


def test_spare_bytes_are_a_note(path):
    rewrite(path, lambda content: content + bytes(100))
    finding = only_finding(path)
    assert (finding.rule, finding.severity) == ("weights-spare", "note") and "100 spare" in finding.message


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"), (b"<!DOCTYPE html>" + b" " * 10**6, "web page")],
    ids=["pointer", "page"],
)
def test_a_failed_download_is_named(path, content, words):
    rewrite(path, lambda _: content)
    finding = only_finding(path)
    assert finding.severity == "error" and words in finding.message


def test_fp32_weights_beside_an_fp16_model(path):
    rewrite(path, lambda content: np.frombuffer(content, "<f2").astype("<f4").tobytes())
    finding = only_finding(path)
    assert (finding.rule, finding.severity) == ("weights-precision", "error") and "FP32 weights" in finding.message


def test_fp16_weights_beside_an_fp32_model(tmp_path):
    path, _ = product(16).write(tmp_path)
    rewrite(path, lambda content: np.frombuffer(content, "<f4").astype("<f2").tobytes())
    finding = only_finding(path)
    assert finding.severity == "error" and "FP16 weights" in finding.message


def test_a_model_cut_in_memory_has_no_spare_bytes(sample):
    assert irkit.lint(irkit.cut(sample, outputs=["conv1"])).findings == []


@pytest.mark.parametrize("precision", ["FP32", "FP16"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_learnt_weights_must_be_finite(value, precision, tmp_path):
    path, _ = product(np.array([value, *[-1.0, 1.0] * 7, 0]), precision).write(tmp_path)
    for model in (path, upgrade(irkit.load(path)).model):
        finding = only_finding(model)
        assert (finding.rule, finding.severity) == ("weights-not-finite", "error") and "layer" in finding.layer


def test_infinity_in_a_mask_is_a_warning(tmp_path):
    finding = only_finding(OneLayer("Eltwise", [(1, 2), np.array([[0, -np.inf]])]).write(tmp_path)[0])
    assert (finding.rule, finding.severity) == ("weights-not-finite", "warning")


@pytest.mark.parametrize(("value", "rules"), [(65504.0, []), (-65520.0, ["weights-overflow-fp16"])])
def test_overflow_starts_where_fp16_rounds_to_infinity(value, rules, tmp_path):
    report = irkit.lint(product(np.full(16, value)).write(tmp_path)[0])
    assert report.ok and [each.rule for each in report.findings] == rules
