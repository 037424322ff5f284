"""Printed commands. `tests/platforms/story.py` also pastes them into cmd."""

import json
import os
import shutil
import subprocess
import sys

import click
import pytest

from irkit import text
from irkit.cli import common
from irkit.text import shell_command, shell_word
from tests.platforms.names import AWKWARD_NAMES

ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


@pytest.fixture
def windows(monkeypatch):
    for module in (text, common):
        monkeypatch.setattr(module, "on_windows", lambda: True)


@pytest.fixture
def paste(tmp_path, monkeypatch):
    """Gives the arguments that `irkit` or `tool` gets when a shell runs a line."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.xml").touch()
    for name in ("irkit", "tool"):
        (tmp_path / name).write_text(f"#!{sys.executable}\n{ECHO}")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def run(shell, line):
        if not shutil.which(shell):
            pytest.skip(f"{shell} is not on the path")
        return json.loads(subprocess.check_output([shell, "-c", line]))

    return run


def as_irkit_reads(words):
    command = common.Command("echo", params=[click.Argument(["words"], nargs=-1)])
    return list(command.make_context("echo", ["--", *words]).params["words"])


def test_names_come_through_sh(paste):
    line = shell_command(["irkit", *AWKWARD_NAMES])
    assert text.one_line(line) == line
    assert as_irkit_reads(paste("sh", line)) == AWKWARD_NAMES
    assert paste("sh", shell_command(["tool", *AWKWARD_NAMES])) == AWKWARD_NAMES


def test_names_come_through_powershell(paste, windows):
    assert as_irkit_reads(paste("pwsh", shell_command(["irkit", *AWKWARD_NAMES]))) == AWKWARD_NAMES
    for_tools = [each for each in AWKWARD_NAMES if each != "--%"]  # they get no name as a word of its own
    assert paste("pwsh", shell_command(["tool", *for_tools])) == for_tools


@pytest.mark.parametrize(
    ("word", "spelled"),
    [
        ("C:\\models\\a.xml", "C:\\models\\a.xml"),
        ("--input_shape", "--input_shape"),
        ("f(x) & [1,2];'", '"f(x) & [1,2];\'"'),
        ("--output=-a.b", '"--output=-a.b"'),
        ('%a$b"', '"{U+0025}a{U+0024}b{U+0022}"'),
        ("a b\\", '"a b{U+005C}"'),
    ],
)
def test_spelling_on_windows(windows, word, spelled):
    assert shell_word(word) == spelled


def test_another_programs_command_says_if_it_is_for_one_shell(windows):
    assert shell_command(["tool", "-iop", "f(x):U8,y:U8"]) == 'tool -iop "f(x):U8,y:U8"'
    assert shell_command(["tool", "-iop", "$a:U8"]) == '& tool -iop "`$a:U8" # for PowerShell'


def test_only_real_characters_are_read_back():
    assert text.unescaped("{U+0041}{U+0000}{U+D800}") == "A{U+0000}{U+D800}"


def test_windows_expands_wildcards_and_nothing_else(paste, windows, monkeypatch):
    monkeypatch.setenv("a", "expanded")
    untouched = ["model[.]xml", "$a", "%a%", "[?,3]", "none*"]
    assert as_irkit_reads(["*.xml", "model{U+002A}", *untouched]) == ["model.xml", "model*", *untouched]
