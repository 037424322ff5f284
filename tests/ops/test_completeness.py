"""An op is one class. These tests name whatever else it lacks, and keep what is known of it on that class."""

import ast

import pytest

from irkit.analysis.traits import traits_of
from irkit.ir.model import Layer, Model
from irkit.legacy.table import LEGACY_LAYERS
from irkit.onnx.translation import FORMS
from irkit.ops.base import Op
from irkit.ops.table import OPS
from irkit.ops.traits import Traits
from irkit.ops.undefined import UNDEFINED
from irkit.rewrite.table import EQUIVALENT, OLDER
from tests.ops.cases import MAKERS
from tests.support import ROOT

BUILT_IN = {entry.type: entry for entry in OPS.values() if not entry.is_custom}
TESTED_ELSEWHERE = {
    **dict.fromkeys(("TensorIterator", "Loop", "If"), "test_control.py"),
    **dict.fromkeys(("GroupedMatMul", "RGBtoNV12", "BGRtoNV12"), "test_without_peer.py"),
    **dict.fromkeys(("ReadValue", "Assign"), "../runtime/test_session.py"),
    "BinaryConvolution": "test_compressed_weights.py",
}
WITHOUT_EITHER = {
    "Assign", "ReadValue",  # an export and --stateless take them out
    "ExperimentalDetectronDetectionOutput", "ExperimentalDetectronGenerateProposalsSingleImage",
    "ExperimentalDetectronROIFeatureExtractor", "BGRtoNV12", "ErfInv", "FakeConvert", "GenerateProposals",
    "Histc", "MatrixNms", "MulticlassNms", "Multinomial", "NMSRotated", "RGBtoNV12", "ROIAlignRotated",
    "SparseFillEmptyRows",
}  # fmt: skip
WITHOUT_FORM = WITHOUT_EITHER | {"CTCLoss", "DeformablePSROIPooling", "GatherTree", "Inverse", "ISTFT"}
WITHOUT_DOWNGRADE = WITHOUT_EITHER | {
    "BitwiseLeftShift", "BitwiseRightShift", "Bucketize", "CTCGreedyDecoderSeqLen", "CTCLoss", "CumSum",
    "DFT", "EmbeddingBagOffsetsSum",
    "EmbeddingBagPackedSum", "EmbeddingSegmentsSum", "ExperimentalDetectronTopKROIs", "Eye", "I420toBGR",
    "I420toRGB", "IDFT", "Inverse", "IRDFT", "ISTFT", "NonZero", "NV12toBGR", "NV12toRGB", "Range", "RDFT", "ReorgYolo",
    "ROIPooling", "SearchSorted", "STFT", "Unique", "RandomUniform", "ExperimentalDetectronPriorGridGenerator",
    "GroupedMatMul", "SegmentMax",
}  # fmt: skip
TYPE_NAMES = {*OPS, *LEGACY_LAYERS, *UNDEFINED} - {"input", "const"}


def has_downgrade(name):
    return name in OLDER or name in EQUIVALENT


def lacking(entry):
    name, pieces = entry.type, []
    if name not in TESTED_ELSEWHERE:
        untested = [version for version in entry.versions if (name, version) not in MAKERS]
        pieces += [f"a test case for version {version} in tests/ops/cases" for version in untested]
    if name not in FORMS and name not in WITHOUT_FORM:
        pieces.append("an ONNX form in irkit/onnx/forms")
    if max(entry.versions) > 1 and not has_downgrade(name) and name not in WITHOUT_DOWNGRADE:
        pieces.append("a downgrade in irkit/rewrite/modern")
    if name not in (ROOT / "docs/ops.md").read_text(encoding="utf-8"):
        pieces.append("a row in docs/ops.md, which docs/make_ops_page.py writes")
    return pieces


def test_no_op_lacks_a_piece():
    gaps = [f"{name} lacks {piece}." for name, entry in BUILT_IN.items() for piece in lacking(entry)]
    assert not gaps, "\n".join(gaps)


def test_a_bare_class_lacks_all_four():
    class Bare(Op):
        type, versions = "Unheard", (17,)

    assert len(lacking(Bare)) == 4


def test_nothing_is_listed_that_no_longer_holds():
    assert {*TESTED_ELSEWHERE, *WITHOUT_FORM, *WITHOUT_DOWNGRADE} <= BUILT_IN.keys()
    assert all(version in BUILT_IN[name].versions for name, version in MAKERS)
    assert not [name for name in WITHOUT_FORM if name in FORMS]
    assert not [name for name in WITHOUT_DOWNGRADE if has_downgrade(name)]
    assert all((ROOT / "tests/ops" / file).exists() for file in TESTED_ELSEWHERE.values())


def test_the_manual_lists_the_ops_without_a_form():
    assert all(name in (ROOT / "docs/onnx.md").read_text(encoding="utf-8") for name in WITHOUT_FORM)


def test_a_type_has_the_traits_of_its_own_kind_of_ir():
    def found(version, type):
        return traits_of(Model(version), Layer(0, "layer", type))

    assert (found(7, "Slice"), found(11, "Slice")) == (LEGACY_LAYERS["Split"], OPS["Slice"])
    assert found(7, "DeformableConvolution").is_heavy and not found(7, "Memory").is_pure
    assert found(7, "Unheard") is found(11, "Unheard") is Traits


def is_list_of_types(node, is_type):
    """A dict counts if it holds facts about its keys. One that maps a type to a function or a name registers it."""
    if isinstance(node, ast.Dict) and all(isinstance(each, (ast.Constant, ast.Tuple)) for each in node.values):
        items = [] if any(isinstance(getattr(each, "value", None), str) for each in node.values) else node.keys
    else:
        items = node.elts if isinstance(node, (ast.Tuple, ast.List, ast.Set)) else []
    count = sum(is_type(str(getattr(each, "value", ""))) for each in items)
    return count > 1 and count > 0.75 * len(items)  # the names of commands and of XML tags overlap those of types


def lists_of_types(source, is_type=lambda word: word.lower() in TYPE_NAMES):
    """The lines that have one, but for a constant that is spread into a decorator, which is a registration."""
    nodes = list(ast.walk(ast.parse(source)))
    decorators = [each for node in nodes for each in getattr(node, "decorator_list", [])]
    spread = {ast.unparse(each.value) for node in decorators for each in ast.walk(node) if type(each) is ast.Starred}
    registered = [node.value for node in nodes if type(node) is ast.Assign and ast.unparse(node.targets[0]) in spread]
    return [node.lineno for node in nodes if is_list_of_types(node, is_type) and node not in registered]


@pytest.mark.parametrize(
    ("source", "is_list"),
    [
        ("layer.kind in ('reshape', 'permute')", True),
        ("FIRST_SIZE = {'Interpolate': 1, 'Range': 0}", True),
        ("NAMES = ('Add', 'Multiply')\n@form(*NAMES)\ndef both(): ...", False),
        ("REPAIRS = {'tile': spread, 'broadcast': spread}", False),
    ],
)
def test_a_list_of_types_is_told_from_a_registration(source, is_list):
    assert bool(lists_of_types(source)) == is_list


def test_no_list_of_types_stands_outside_their_classes():
    homes, found = (ROOT / "irkit/ops/definitions", ROOT / "irkit/legacy/layers"), []
    for path in (each for each in (ROOT / "irkit").rglob("*.py") if each.parent not in homes):
        source = path.read_text(encoding="utf-8")
        is_native = path.is_relative_to(ROOT / "irkit/runtime/native")  # there, "add" is a kernel and "Add" a type
        lines = lists_of_types(source, BUILT_IN.__contains__) if is_native else lists_of_types(source)
        found += [f"{path.relative_to(ROOT)}:{line}" for line in lines]
    assert not found, f"Make a trait of it, in irkit/ops/traits.py: {found}"
