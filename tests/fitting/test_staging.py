"""A save over a plan leaves the old plan or the new one, wherever it stops."""

import errno
import itertools
import json
import os
import shutil
from functools import partial

import pytest

import irkit
from tests.conversion.models import Graph, data
from tests.fitting.test_plan_files import IMAGE, split_model

CHANGES = ("mkdir", "fsync", "link", "replace", "unlink", "rmdir")
"""Every call by which a save changes the folder."""


@pytest.fixture(scope="module")
def plans():
    """Three parts, and then one that has the name of the first."""
    g = Graph(IMAGE)
    models = split_model(), g.ending(g.conv(g.conv(g.x, "one"), "two"))
    return [irkit.fit(model, "myriad", release="2021.4") for model in models]


def files(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def outputs(plan):
    return {name: value.tobytes() for name, value in plan.compile(backend="reference")(data(IMAGE)).items()}


def save_with(before_each_change, plan, folder):
    def watched(call, *arguments, **options):
        before_each_change()
        return call(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        for name in CHANGES:
            patch.setattr(os, name, partial(watched, getattr(os, name)))
        plan.save(folder)


def after_every_kill(plan, folder):
    """A kill leaves the folder as it is at that step, so this copies it at each."""
    left, is_copying = [], False

    def copy():
        nonlocal is_copying
        if not is_copying:
            is_copying = True
            left.append(shutil.copytree(folder, f"{folder}-{len(left)}"))
            is_copying = False

    save_with(copy, plan, folder)
    return [folder.parent / each for each in left]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_kill_at_any_step(has_links, plans, tmp_path, monkeypatch):
    def no_link(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not has_links:
        monkeypatch.setattr(os, "link", no_link)
    old, new = plans
    old.save(tmp_path / "plan")
    before, expected, seen = files(tmp_path / "plan"), [outputs(old), outputs(new)], []
    new.save(tmp_path / "fresh")
    after = files(tmp_path / "fresh")
    for folder in after_every_kill(new, tmp_path / "plan"):
        seen.append(expected.index(outputs(irkit.load_plan(folder))))
        left = files(folder).items()
        if after["part1_myriad.xml"] in dict(left).values():
            assert ("snippet.py", before["snippet.py"]) not in left
        new.save(folder)
        assert files(folder) == after
    assert seen == sorted(seen) and set(seen) == {0, 1}
    assert files(tmp_path / "plan") == after


def test_kills_do_not_pile_up(plans, tmp_path):
    plans[0].save(folder := tmp_path / "plan")
    for plan in plans * 2:
        left = after_every_kill(plan, folder)
        assert max(len(list(each.glob(".irkit-*"))) for each in left) <= 2
        folder = next(each for each in left[::-1] if "replaces" in json.loads((each / "plan.json").read_text()))


@pytest.mark.parametrize("fault", [OSError(errno.EIO, "Input/output error"), KeyboardInterrupt()], ids=repr)
def test_an_error_or_ctrl_c_at_any_step(fault, plans, tmp_path):
    def fail_at(step, calls):
        if next(calls) == step:
            raise fault

    old, new = plans
    expected = [outputs(old), outputs(new)]
    for step in itertools.count():
        old.save(tmp_path)
        try:
            save_with(partial(fail_at, step, calls := itertools.count()), new, tmp_path)
        except (irkit.IrkitError, KeyboardInterrupt) as error:
            is_in_place = ".irkit-" not in (tmp_path / "plan.json").read_text()
            assert is_in_place or "They are whole" in str(error)
        assert outputs(irkit.load_plan(tmp_path)) in expected
        if next(calls) <= step:
            break
    assert step > 20


def test_a_loaded_plan_outlives_its_files(plans, tmp_path):
    plans[0].save(tmp_path)
    loaded = irkit.load_plan(tmp_path)
    plans[1].save(tmp_path)
    assert outputs(loaded) == outputs(plans[0])


def test_only_the_old_plans_own_parts_are_removed(plans, tmp_path):
    plans[0].save(tmp_path)
    others = ["part2_mine.xml", "model.xml", "part3_myriad.blob"]
    for name in others:
        (tmp_path / name).touch()
    document = json.loads((tmp_path / "plan.json").read_text())
    (tmp_path / "plan.json").write_text(json.dumps({**document, "replaces": ["model.xml"]}))
    plans[1].save(tmp_path)
    assert set(others) < set(files(tmp_path)) and "part2_host.xml" not in files(tmp_path)
