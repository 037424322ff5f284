"""A network holds a bounded amount of memory however many shapes it meets, and none once it is dropped."""

import gc
import re
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding

import irkit
from irkit.kernels.llvm_pages import release_llvm
from irkit.runtime.native import executor
from irkit.runtime.native.elastic import executor as elastic
from tests.runtime.native.test_elastic import OPEN, WIDTH, Transformer, decoder, encoder, sentence
from tests.runtime.networks import Net


def held_objects():
    gc.collect()
    return len(gc.get_objects())


@pytest.fixture
def living(monkeypatch):
    """The programs that something still holds."""
    programs, plan = weakref.WeakSet(), executor.plan

    def noted(*arguments):
        programs.add(program := plan(*arguments))
        return program

    monkeypatch.setattr(executor, "plan", noted)
    return programs


def test_thousands_of_shapes_on_programs_for_every_length(living, monkeypatch):
    monkeypatch.setattr(elastic, "_MOST_PASSED", 16)
    net = Transformer()
    network = irkit.compile(net.finished(net.linear(net.parameter("x", OPEN.shape), 3)), threads=1)

    def meet(batches):
        for batch in batches:
            for length in range(1, 101):
                network(np.zeros((batch, length, WIDTH), np.float32))
        return held_objects()

    before = meet(range(1, 13))
    assert meet(range(13, 33)) - before < 100
    assert len(living) == elastic.MOST_TEMPLATES
    assert all(len(runner._passed) <= 16 for runner in network._executor.elastic.runners)


def test_hundreds_of_shapes_on_programs_of_their_own(living):
    net = Net()
    network = irkit.compile(net.finished(net.conv(net.parameter("x", (1, 4, -1, -1)), 4)), threads=1)

    def meet(heights):
        for height in heights:
            for width in range(2, 22):
                network(np.zeros((1, 4, height, width), np.float32))
        return held_objects()

    before = meet(range(2, 5))
    assert meet(range(5, 20)) - before < 100  # less than one for every third shape
    assert len(living) == executor.MOST_PLANS


@pytest.mark.parametrize("is_stateful", [False, True])
def test_a_dropped_text_model_frees_its_weights_without_the_cycle_collector(is_stateful):
    model, feed = (decoder(True), sentence(5) | {"beams": [0]}) if is_stateful else (encoder(), sentence(5))
    gc.disable()
    try:
        session = irkit.compile(model).session()
        session(feed)
        runner = session._network._executor.elastic.runners[0]
        held = [each.memory.base for each in runner.layout.program.assembly.constants]
        held += [runner.layout.idle[0].workspace.memory.base, *runner.template.graph.constants.values()]
        references = [weakref.ref(each) for each in held]
        del session, runner, held, model
        assert not [each().shape for each in references if each() is not None]
    finally:
        gc.enable()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists the pages of a library")
def test_llvms_pages_are_given_back_once_the_kernels_are_linked():
    def resident():
        sizes = re.findall(r"libllvmlite\.so\n(?:[A-Z].*\n)*?Rss: +(\d+)", Path("/proc/self/smaps").read_text())
        return sum(map(int, sizes)) << 10

    binding.parse_assembly("define i32 @one() { ret i32 1 }").verify()
    before = resident()
    release_llvm()
    assert resident() < min(before, 8 << 20)
    binding.parse_assembly("define i32 @two() { ret i32 2 }").verify()
