"""What a user does, and what differs between systems. `python -m tests.platforms.story` plays it on that Python.

It needs only what irkit needs, since the emulated Pythons have no pytest.
"""

import _thread
import gc
import json
import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image

import irkit
from irkit.cli import main
from irkit.text import shell_command
from tests.platforms.names import AWKWARD_NAMES
from tests.runtime.networks import Net

ROOT = Path(__file__).resolve().parents[2]
MODEL, SCENE = ROOT / "samples/segmenter.xml", ROOT / "samples/scene.png"
ENGINE_LABELS = np.asarray(Image.open(ROOT / "tests/project/segmenter_labels.png"))
PIXELS = np.asarray(Image.open(SCENE).resize((192, 128), Image.Resampling.BILINEAR)).transpose(2, 0, 1)[None, ::-1]
HAS_KERNELS = sys.maxsize > 2**32
DYING_PARENT = """
import os, subprocess
from irkit.kernels import records, second_core
subprocess.DEVNULL, second_core.usable_cores = None, lambda: 2
with second_core.compiling_backwards({f"irkit_{each}": (records.Saturate, None) for each in range(4)}):
    os._exit(9)
"""


def python(code, *arguments):
    """The command for another process, which imports this checkout."""
    return [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{code}", *map(str, arguments)]


def command(*words, status=0):
    done = CliRunner().invoke(main, [str(each) for each in words], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def paste(line, code="from irkit.cli import main; main()"):
    """Into sh or cmd, with `code` in the role of irkit."""
    Path("launcher.py").write_text(python(code)[2], "utf-8")
    launcher = shell_command([sys.executable, "launcher.py"])
    return subprocess.check_output(launcher + line.removeprefix("irkit"), shell=True, stdin=subprocess.DEVNULL)


def assert_engine_labels(labels):
    assert np.mean(labels.reshape(ENGINE_LABELS.shape) != ENGINE_LABELS) <= 1e-3


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@contextmanager
def in_another_process(opening, path):
    code = f"{opening}; print(flush=True); sys.stdin.read()"
    with subprocess.Popen(python(code, path), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield


def check_cut_and_run():
    name = 'f(x) & "50%", $HOME %PATH% [0];'
    model = irkit.load(MODEL)
    model.find("scores")[0].name = name
    model.save(path := "my (old) mod\xe8le & co.xml")
    command("check", path, "-d", "MYRIAD", "--html", "check.html", status=1)
    paste(irkit.check(path, "MYRIAD").cuts[0].command)
    command("check", "cu*.xml" if os.name == "nt" else "cut.xml", "-d", "MYRIAD")
    command("run", "cut.xml", "-i", SCENE, "-o", "labels.png")
    network = irkit.compile("cut.xml")
    assert ("on numba" in repr(network)) == HAS_KERNELS
    assert_engine_labels(network(PIXELS)[name].argmax(1))


def fit_convert_compare_mend_and_profile():
    command("fit", MODEL, "-d", "OAK", "-o", "oak", "--html", "fit.html")
    assert_engine_labels(irkit.load_plan("oak")(PIXELS)[0])
    command("convert", MODEL, "-o", "v11.xml")
    command("compare", MODEL, "v11.xml", "-i", SCENE)
    command("mend", MODEL, "-i", SCENE, "-o", "mended.xml")
    assert "conv1" in command("profile", MODEL, "--repeats", "1")


def names_come_through_the_shell():
    Path("model.xml").touch()  # for a wildcard to find
    echo = (
        "import click, json; from irkit.cli import common, main\n"
        "echo, words = lambda words: print(json.dumps(words)), click.Argument(['words'], nargs=-1)\n"
        "main.get_command = lambda *_: common.Command('echo', callback=echo, params=[words])\n"
        "main()"
    )
    assert json.loads(paste(shell_command(["irkit", "echo", "--", *AWKWARD_NAMES]), echo)) == AWKWARD_NAMES


def save_over_a_model_in_use():
    irkit.load(MODEL).save(path := "model/m.xml")
    model, unread = irkit.load(path), irkit.load(path)
    network, weights = irkit.compile(model, backend="reference"), model.find("conv1")[0].blobs["weights"].raw()
    expected = weights.copy()
    with in_another_process("import irkit; network = irkit.compile(sys.argv[1], backend='reference')", path):
        irkit.cut(model, ["relu1"]).save(path)
        assert irkit.run(path, PIXELS, backend="reference").keys() == {"relu1"}
        assert (weights == expected).all()
        assert_engine_labels(network(PIXELS)[0])
        unread.save(path)
        command("cut", path, "--output", "scores", "-o", path, "--force")
    assert_engine_labels(irkit.run(path, PIXELS, backend="reference")[0].argmax(1))


def save_over_a_plan_in_use():
    irkit.fit(MODEL, "MYRIAD", "2018R4").save("plan")
    plan = irkit.load_plan("plan")
    network = plan.compile(backend="reference")
    with in_another_process("import irkit; plan = irkit.load_plan(sys.argv[1]).compile(backend='reference')", "plan"):
        plan.save("plan")
        command("fit", MODEL, "-d", "OAK", "-o", "plan", "--force")
        assert irkit.load_plan("plan").release != plan.release
        plan.save("plan")  # with a part that the last save removed
    for each in (network, irkit.load_plan("plan").compile(backend="reference")):
        assert_engine_labels(each(PIXELS)[0])


def save_over_files_that_another_program_has_open():
    """Only Windows refuses."""
    old, new = (irkit.fit(MODEL, "MYRIAD", release) for release in ("2018R4", "2021.4"))
    saves = [(name, new, "plan") for name in ("plan.json", "part1_myriad.bin")]
    saves += [(name, new.parts[0].model, "plan/part1_myriad.xml") for name in ("part1_myriad.xml", "part1_myriad.bin")]
    for name, saved, target in saves:
        old.save("plan")
        before = files("plan")
        with open(Path("plan", name), "rb"):
            try:
                saved.save(target)
            except irkit.IrkitError as error:
                assert name in str(error) and "Close the program" in str(error)
        assert (files("plan") == before) == (os.name == "nt")


def ctrl_c_ends_a_long_run():
    net, x = Net(), np.zeros((1, 16, 1000, 1000), np.float32)
    network = irkit.compile(net.finished(net.conv(net.parameter("x", x.shape), 16, 101, pad=0)))
    threading.Timer(1, _thread.interrupt_main).start()
    try:
        network(x)
    except KeyboardInterrupt:
        [stretch] = network._executor._idle[0].frame(network._executor.plan([x]).program).parts
        assert stretch._counters[0] < stretch._tasks
    else:
        raise AssertionError("The run came to its end.")


def the_second_compiler_ends_with_its_parent():
    # The second process inherits this stdout, which ends only when both are gone.
    environment = {**os.environ, "IRKIT_CACHE_DIR": os.path.abspath("cache")}
    done = subprocess.run(python(DYING_PARENT), env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    assert done.returncode == 9 and not os.path.exists("cache")


SCENES = [
    check_cut_and_run,
    fit_convert_compare_mend_and_profile,
    names_come_through_the_shell,
    save_over_a_model_in_use,
    save_over_a_plan_in_use,
    save_over_files_that_another_program_has_open,
    *([ctrl_c_ends_a_long_run, the_second_compiler_ends_with_its_parent] if HAS_KERNELS else []),
]


def play():
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for scene in SCENES:
            os.makedirs(folder := Path(scratch, scene.__name__))
            os.chdir(folder)
            start = time.monotonic()
            try:
                scene()
            finally:
                os.chdir(ROOT)
                gc.collect()  # a file that was replaced while it was mapped goes with its last model
            assert not list(folder.rglob(".irkit-*")), "A save left files behind."
            print(f"  {scene.__name__.replace('_', ' ')}: {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    play()
