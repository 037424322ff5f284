import pickle

import numpy as np
import pytest

import irkit
from irkit.ir.weights import Blob
from tests.ir.trees import content
from tests.support import corpus_files

PUBLISHED = [*corpus_files("models/*/model.xml"), *corpus_files("topologies/*.xml"), *corpus_files("story/*.xml")]


def assert_round_trip(xml, folder):
    # A copy is packed anew, as after an edit; the model as loaded keeps its .bin.
    model, expected = irkit.load(xml), content(xml)
    model.copy().save(folder / "packed.xml")
    assert content(folder / "packed.xml") == expected
    if xml.with_suffix(".bin").exists():
        model.save(folder / "kept.xml")
        assert (folder / "kept.bin").read_bytes() == xml.with_suffix(".bin").read_bytes()
        assert content(folder / "kept.xml") == expected


@pytest.mark.parametrize("xml", PUBLISHED)
def test_a_published_model_says_the_same_after_a_save(xml, tmp_path):
    assert_round_trip(xml, tmp_path)


@pytest.mark.parametrize("folder", corpus_files("layers"))
def test_every_layer_case_says_the_same_after_a_save(folder, tmp_path):
    for xml in sorted(folder.glob("*/model.xml")):
        assert_round_trip(xml, tmp_path)


def test_what_irkit_does_not_know_survives(sample, tmp_path):
    text = sample.read_text()
    for old, new in [
        ("<net ", '<net vendor="acme" '),
        ('type="Pooling"', 'type="AcmePool" hint="fast"'),
        ("<data ", '<data acme="1, 2" '),
        ("<port ", '<port layout="odd" '),
        ("<weights ", '<weights packing="rows" '),
        ("<edge ", '<edge colour="red" '),
        ("</output>", '</output><notes by="é"><note>keep &amp; this</note></notes>'),
        ("</net>", '<meta_data><MO_version value="1.5"/></meta_data></net>'),
    ]:
        assert old in text
        text = text.replace(old, new)
    sample.write_text(text, encoding="utf-8")
    assert_round_trip(sample, tmp_path)


def test_weights_are_mapped_only_when_needed_and_read_only(sample):
    model = irkit.load(sample)
    assert model.weights_file._content is None
    values = model.layers[1].blobs["weights"].values("FP16")
    np.testing.assert_array_equal(values, [1 / 64] * 3)
    assert np.shares_memory(values, model.weights_file.content())
    assert not values.flags.writeable


def test_an_edited_model_leaves_unused_weights_behind(sample, tmp_path):
    model = irkit.load(sample)
    model.copy(model.layers[:2]).save(tmp_path / "head.xml")
    assert (tmp_path / "head.bin").read_bytes() == np.array([1 / 64] * 3 + [-2] * 3, "<f2").tobytes()


def test_a_loaded_model_can_take_a_new_blob(sample, tmp_path):
    model = irkit.load(sample)
    model.layers[1].blobs["biases"] = Blob.of(np.array([1, 2, 3], np.float16))
    model.save(tmp_path / "new.xml")
    assert irkit.load(tmp_path / "new.xml").layers[1].blobs["biases"].values("FP16").tolist() == [1, 2, 3]


def test_an_empty_constant_may_have_a_blob_of_one_byte(sample):
    data = '<data element_type="i64" shape="0" offset="0" size="1"/>'
    layer = f'<layer id="0" name="c" type="Const">{data}<output><port id="0"><dim>0</dim></port></output></layer>'
    sample.write_text(f'<net version="11"><layers>{layer}</layers></net>')
    model = irkit.load(sample)
    np.testing.assert_array_equal(model.constant(model.layers[0]), np.zeros(0, np.int64), strict=True)


def test_a_pickle_carries_the_weights(sample, tmp_path):
    expected, pickled = content(sample), pickle.dumps(irkit.load(sample))
    sample.with_suffix(".bin").unlink()
    pickle.loads(pickled).save(tmp_path / "out.xml")
    assert content(tmp_path / "out.xml") == expected


def test_a_model_with_a_bad_bin_pickles_and_still_says_so(sample):
    sample.with_suffix(".bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    model = pickle.loads(pickle.dumps(irkit.load(sample)))
    with pytest.raises(irkit.IrkitError, match="Git LFS"):
        model.layers[1].blobs["weights"].raw()
