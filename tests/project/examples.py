"""Runs the examples of one page in order, in the current folder: python -m tests.project.examples PAGE

A ```python block must not raise. In a ```console block, each `$ command` must print the lines shown under it,
apart from spacing and `...`, and must not fail unless they show an error. Other blocks are not run.
Every figure must be right, except those that depend on the machine: a time may be anything, and a difference that
comes of rounding must be of the same order.
"""

import contextlib
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

from irkit.cli import main

NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
TIME = rf"{NUMBER}(?= [mµn]?s\b)"
DIFFERENCE = rf"(?<=difference is )({NUMBER})"
FP32_NOISE = 1e-5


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


def is_printed(piece, output):
    piece, output = (re.sub(TIME, "#", " ".join(text.split())) for text in (piece, output))
    parts = re.split(DIFFERENCE, piece)
    words, differences = parts[::2], parts[1::2]
    # Spacing is free, since a terminal wraps and pads. A figure at either end must not be part of a longer one.
    pattern = f"({NUMBER})".join(re.escape(each).replace(r"\ ", " ?") for each in words)
    matches = re.finditer(rf"(?!(?<=[\d.])\d){pattern}(?!(?<=\d)(?:[.,]|e[-+]?)?\d)", output)
    return any(all(map(is_same_order, map(float, differences), map(float, each.groups()))) for each in matches)


def is_same_order(first, second):
    return max(first, second) <= 10 * min(first, second) + FP32_NOISE


def check_command(command, shown):
    status, output = execute(command)
    story = f"$ {command}\n{output}\nexit status {status}"
    may_report = command.startswith(("irkit", "check-model"))
    assert status in ((2,) if "Error:" in shown else (0, 1) if may_report else (0,)), story
    for piece in re.split(r"\n|\.\.\.|…", shown):
        assert is_printed(piece, output), f"The page shows\n{piece}\nbut this happened:\n{story}"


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
