import pytest

import irkit
from irkit.checker.profiles import built_in_devices, find_profile, resolve_target
from tests.checker.models import errors
from tests.support import ROOT, SAMPLES

SAMPLE = SAMPLES / "segmenter.xml"
OWN = """\
format = 1
name = "board"

[releases]
"1.0" = { ir = [4], evidence = "manual" }
"2.0" = { ir = [4, 10], opset = 4, evidence = "manual" }

[evidence]
manual = { kind = "docs", source = "the board's manual, § 4" }

[[layers]]
types = "ArgMax Convolution Eltwise Pooling ReLU ScaleShift"
accepted = "1.0.."
evidence = "manual"

[[layers]]
types = ["Interp"]
refused = "1.0"
accepted = "2.0"
evidence = "manual"

[[limit]]
id = "narrow-argmax"
types = "ArgMax"
releases = "2.0"
when = "x.shape[1] > 4"
reason = "it takes at most four classes."
evidence = "manual"
"""


def written(folder, text, encoding="utf-8"):
    (folder / "own.toml").write_bytes(text.encode(encoding))
    return str(folder / "own.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_profile_of_ones_own(tmp_path, encoding, newline):
    path = written(tmp_path, OWN.replace("\n", newline), encoding)
    assert errors(SAMPLE, path, "1.0") == [("unsupported-layer", "context"), ("unsupported-layer", "scores")]
    assert errors(SAMPLE, path, "2.0") == [("narrow-argmax", "argmax")]


def test_a_profile_overrules_the_one_that_it_extends(tmp_path):
    text = """format = 1
        name = "mine"
        extends = "myriad"
        evidence.kernel = { kind = "measured", source = "our custom kernel" }
        layers = [{ types = "ArgMax", accepted = "2020.2", evidence = "kernel" }]"""
    assert errors(SAMPLE, written(tmp_path, text), "2020.2") == []
    assert errors(SAMPLE, written(tmp_path, text), "2020.3") == [("unsupported-layer", "argmax")]
    assert errors(SAMPLE, "myriad", "2020.2") == [("unsupported-layer", "argmax")]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("format = 1", "format = 2", "Upgrade irkit"),
        ("format = 1", "", "format = 1"),
        ("format = 1", "format = ", "line 1"),
        ("[[limit]]", "[[limits]]", "Nearest: 'limit'"),
        ('refused = "1.0"', 'refsued = "1.0"', r"\[\[layers\]\] number 2.*Nearest: 'refused'"),
        ('refused = "1.0"', 'refused = "1.1"', "no release named '1.1'"),
        ('refused = "1.0"', 'refused = "1.0.."', "two answers for 2.0"),
        ('refused = "1.0"', "refused = 1.0", "must be text"),
        ('"1.0.."', '"2.0..1.0"', "backwards"),
        ('"1.0" =', "1.0 =", "needs quotes"),
        ("ir = [4],", 'ir = ["4"],', "IR versions"),
        ('kind = "docs"', 'kind = "doc"', "Nearest: 'docs'"),
        ("manual = {", "manaul = {", "no evidence named 'manual'"),
        ('classes."\nevidence = "manual"', 'classes."', "'evidence' is missing"),
        ('types = "ArgMax"\n', 'types = "ArgMx"\n', "Nearest: 'ArgMax'"),
        ('["Interp"]', '["Interp-"]', "not a layer type"),
        ("x.shape[1]", "x.shpe[1]", "Nearest: 'shape'"),
        ("x.shape[1] > 4", "x.shape[1] >", "not a well-formed"),
        ("x.shape[1] > 4", "x.shape > 4", "condition of the limit 'narrow-argmax'"),
        ("x.shape[1] > 4", "x.__class__", "no fact named '__class__'"),
        ("x.shape[1] > 4", "open('f')", "no fact named 'open'"),
        ("x.shape[1] > 4", "9 ** 9 > 1", "cannot hold"),
        ("x.shape[1] > 4", "'a' * 9", "condition of the limit"),
        ("[[limit]]", '[[limit]]\nid = "narrow-argmax"\n[[limit]]', "2 limits have the id"),
    ],
)
def test_a_mistake_in_a_profile_is_named(tmp_path, right, wrong, message):
    assert right in OWN
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.check(SAMPLE, written(tmp_path, OWN.replace(right, wrong)), release="2.0")


@pytest.mark.parametrize(
    "device", ["MYRIAD", "Myriad X", "ncs2", "OAK", "NCS", "MYRIAD.1.2-ma2480", ROOT / "devices/myriad.toml"]
)
def test_spellings_of_a_device(device):
    assert resolve_target(device).device == "myriad"


@pytest.mark.parametrize(
    ("spelling", "release"),
    [
        *[(each, "2018R4") for each in ("2018R4", "2018 R4", "2018_r4", "2018.4", "2018.4.420", "R4")],
        *[(each, "2019R1") for each in ("2019 R1.0.1", "2019.1.133")],
        *[(each, "2021.4") for each in ("2021.4.2", "2021.4 LTS", "openvino_2021.4.752")],
        ("latest", "2022.3"),
    ],
)
def test_spellings_of_a_release(spelling, release):
    assert resolve_target("myriad", spelling).release == release


@pytest.mark.parametrize(
    ("device", "release", "message"),
    [("miryad", None, "MYRIAD"), ("myriad", "2023.0", "2022.3"), ("absent.toml", None, "Cannot read"), (3, None, "3")],
)
def test_an_unknown_device_or_release(device, release, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.check(SAMPLE, device, release=release)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('driven_by = "2019R9.."', "2019R9"),
        ('[notes]\n"2031.1" = "new"', "notes"),
        ('[first_read]\n"2031.1" = "Pad-12"', "first_read"),
        ('[[limit]]\nid = "a"\ntypes = "Pad-*"\nvariants = "NPU9000"\nreason = "b"\nevidence = "probes"', "NPU9000"),
    ],
)
def test_mistakes_about_releases_and_variants(tmp_path, lines, message):
    with pytest.raises(irkit.IrkitError, match=message):
        find_profile(written(tmp_path, f'format = 1\nname = "mine"\nextends = "npu"\n{lines}'))


@pytest.mark.parametrize("device", built_in_devices())
def test_every_answer_has_evidence_for_its_release(device):
    profile = find_profile(device)
    for layer_type, rules in profile.layers.items():
        for rule in rules:
            covered = set().union(*(each.releases for each in rule.evidence))
            assert rule.accepted | rule.extension | rule.refused <= covered, layer_type
