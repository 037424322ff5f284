"""Runs the examples of one page in order, in the current folder: python -m tests.project.examples PAGE

A ```python block must not raise. In a ```console block, each `$ command` must print the lines shown under it,
apart from spacing, numbers and `...`, and must not fail unless they show an error. Other blocks are not run.
"""

import contextlib
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

from irkit.cli import main

NUMBER = r"[-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?"


def blocks(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def execute(command):
    """The exit status and the output. irkit runs in this process, which saves a second on each command."""
    words = shlex.split(command, comments=True)
    if words[0] not in ("irkit", "check-model") or {"|", ">", "&&"} & set(words):
        done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return done.returncode, done.stdout
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        try:
            main(words[1:] if words[0] == "irkit" else ["check", *words[1:]], prog_name="irkit")
        except SystemExit as stop:
            return stop.code, output.getvalue()


def masked(text):
    return re.sub(r"\s+", "", re.sub(NUMBER, "#", text))


def check_command(command, shown):
    status, output = execute(command)
    story = f"$ {command}\n{output}\nexit status {status}"
    may_report = command.startswith(("irkit", "check-model"))
    assert status in ((2,) if "Error:" in shown else (0, 1) if may_report else (0,)), story
    for piece in re.split(r"\n|\.\.\.|…", shown):
        assert masked(piece) in masked(output), f"The page shows\n{piece}\nbut this happened:\n{story}"


def run_page(page):
    namespace = {"__name__": "example"}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, f"an example in {page.name}", "exec"), namespace)
        elif language == "console":
            for session in re.split(r"^\$ ", text.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
                check_command(*session.split("\n", 1))


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
