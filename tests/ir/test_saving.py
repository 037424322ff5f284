"""A save that fails leaves the old pair, the new pair, or a state that the next load detects."""

import errno
import itertools
import os
import re
import subprocess
import sys
from unittest.mock import Mock

import pytest

import irkit
from tests.ir.trees import content

KILL_AT_RENAME = """
import itertools, os, sys
import irkit
calls, replace = itertools.count(), os.replace
os.replace = lambda *paths: os._exit(9) if next(calls) == int(sys.argv[2]) else replace(*paths)
model = irkit.load(sys.argv[1])
model.copy([model.layers[0], *model.layers[1:3][::-1]]).save(sys.argv[1])
"""


def edited(model):
    """Its blobs lie in another order, so neither new file fits the other old one."""
    return model.copy([model.layers[0], *model.layers[1:3][::-1]])


@pytest.fixture
def pairs(sample, tmp_path_factory):
    new = tmp_path_factory.mktemp("new") / "model.xml"
    edited(irkit.load(sample)).save(new)
    return content(sample), content(new)


def test_saving_over_the_source_keeps_every_loaded_model_valid(sample, pairs, tmp_path):
    model, untouched = irkit.load(sample), irkit.load(sample)
    edited(model).save(sample)
    assert content(sample) == pairs[1]
    for each in (model, untouched):
        each.save(tmp_path / "old.xml")
        assert content(tmp_path / "old.xml") == pairs[0]


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize(("call", "step"), [("fsync", 0), ("fsync", 1), *(("replace", step) for step in range(4))])
def test_a_full_disk_or_ctrl_c_loses_nothing(call, step, fault, sample, pairs, monkeypatch):
    calls, real = itertools.count(), getattr(os, call)

    def failing(*arguments):
        if next(calls) == step:
            raise fault
        return real(*arguments)

    monkeypatch.setattr(os, call, failing)
    with pytest.raises(irkit.IrkitError if isinstance(fault, OSError) else KeyboardInterrupt):
        edited(irkit.load(sample)).save(sample)
    assert content(sample) == pairs[(call, step) == ("replace", 3)]
    assert sorted(each.name for each in sample.parent.iterdir()) == ["model.bin", "model.xml"]


@pytest.mark.parametrize("step", range(4))
def test_a_kill_leaves_a_whole_pair_or_says_how_to_mend_it(step, sample, pairs):
    assert subprocess.run([sys.executable, "-c", KILL_AT_RENAME, sample, str(step)]).returncode == 9
    is_torn = step == 3
    if is_torn:
        with pytest.raises(irkit.IrkitError, match=r"interrupted.*rename .*model\.xml\.pending to model\.xml"):
            irkit.load(sample)
        sample.with_name("model.xml.pending").replace(sample)
    irkit.load(sample).save(sample)
    assert content(sample) == pairs[is_torn]
    assert not list(sample.parent.glob("*.pending"))


def test_a_kill_after_windows_moved_the_bin_aside_says_how_to_mend_it(sample, pairs):
    assert subprocess.run([sys.executable, "-c", KILL_AT_RENAME, sample, "2"]).returncode == 9
    sample.with_suffix(".bin").unlink()
    with pytest.raises(irkit.IrkitError, match="interrupted") as refusal:
        irkit.load(sample)
    for old, new in re.findall(r"(\S+\.pending) to (model\.\w+)", str(refusal.value)):
        os.rename(old, sample.with_name(new))
    assert content(sample) == pairs[1]


@pytest.mark.parametrize("fault", [ValueError("mmap length is too large"), OSError(errno.ENOMEM, "")], ids=repr)
def test_a_bin_too_large_for_a_32_bit_process(fault, sample, monkeypatch):
    monkeypatch.setattr("mmap.mmap", Mock(side_effect=fault))
    with pytest.raises(irkit.IrkitError, match=r"19,254 bytes.*64-bit"):
        irkit.load(sample).layers[1].blobs["weights"].raw()


def test_a_short_bin_is_not_saved(sample, tmp_path):
    os.truncate(sample.with_suffix(".bin"), 100)
    with pytest.raises(irkit.IrkitError, match=r"'conv1'.*needs 19,254 bytes and the file has 100"):
        irkit.load(sample).save(tmp_path / "out.xml")
    assert not list(tmp_path.glob("out*"))


def test_xml_alone_is_not_paired_with_a_strange_bin(sample, tmp_path):
    sample.with_suffix(".bin").unlink()
    (tmp_path / "out.bin").write_bytes(bytes(20_000))
    with pytest.raises(irkit.IrkitError, match=r"out\.bin"):
        irkit.load(sample).save(tmp_path / "out.xml")
    assert not (tmp_path / "out.xml").exists()


def test_a_bin_that_changed_after_the_load_is_not_read(sample):
    model = irkit.load(sample)
    sample.with_suffix(".bin").write_bytes(bytes(20_000))
    with pytest.raises(irkit.IrkitError, match="changed since"):
        model.layers[1].blobs["weights"].raw()


@pytest.mark.parametrize("name", ["out.bin", "out", "model.xml/out.xml", "x" * 300 + ".xml", "a\0.xml"])
def test_a_bad_target_is_refused(name, sample):
    with pytest.raises(irkit.IrkitError):
        irkit.load(sample).save(sample.parent / name)
