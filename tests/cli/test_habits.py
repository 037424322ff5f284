"""What every command has in common."""

import os
import re
import shlex
import subprocess
import sys

import pytest

import irkit
from irkit.cli import COMMANDS, main


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_that_parse(name, cli):
    examples = re.findall(rf"^ +(?:irkit {name}|check-model)\b(.*)$", cli(name, "--help").out, re.MULTILINE)
    assert examples
    for example in examples:
        main.get_command(None, name).make_context(name, shlex.split(example, comments=True))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_json_and_both_spellings_of_a_flag(name):
    flags = {flag for option in main.get_command(None, name).params for flag in option.opts if flag.startswith("--")}
    assert "--json" in flags
    assert {flag.replace("_", "-") for flag in flags} <= flags


def test_the_module_runs_and_gives_the_version():
    done = subprocess.run([sys.executable, "-m", "irkit", "--version"], capture_output=True, text=True)
    assert done.stdout == f"irkit, version {irkit.__version__}\n"


@pytest.mark.parametrize(("typed", "offered"), [("irkit ch", "check"), ("irkit run --lab", "--labels")])
def test_the_shell_can_complete(typed, offered):
    request = {"_IRKIT_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    done = subprocess.run([sys.executable, "-m", "irkit"], env=os.environ | request, capture_output=True, text=True)
    assert done.stdout.split() == [f"plain,{offered}"]
