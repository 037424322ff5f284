import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

import irkit
from irkit import limits
from irkit.cli import COMMANDS, main
from tests.project.examples import blocks, check_command, is_printed
from tests.support import ROOT, SAMPLES

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [page for page in PAGES if {"python", "console"} & {language for language, _ in blocks(page)}]


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path):
    for folder in (SAMPLES, ROOT / "devices"):
        shutil.copytree(folder, tmp_path / folder.name)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT), "COLUMNS": "120"}
    command = [sys.executable, "-m", "tests.project.examples", page]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("command", "shown"),
    [("irkit info missing.xml", ""), ("irkit --version", "other words"), ("irkit --version", "version 99.0.0")],
)
def test_a_wrong_example_is_noticed(command, shown):
    with pytest.raises(AssertionError):
        check_command(command, shown)


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("12 parts,   99.7% on the device. It took 3.1 ms, and the largest difference is 0.0002.", True),
        ("It took 450 ms", True),
        ("the largest difference is 0.0005", True),
        ("7 parts", False),
        ("2 parts", False),
        ("12 parts, 99.9%", False),
        ("12 parts, 99", False),
        ("the largest difference is 1e9", False),
        ("the largest difference is 0.", False),
    ],
)
def test_only_the_figures_that_depend_on_the_machine_are_free(shown, is_right):
    output = "12 parts, 99.7% on the device.\nIt took 3.1 ms, and the largest difference is 0.0002."
    assert is_printed(shown, output) == is_right


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()}" not in text_of("README.md")
    ] == []


def test_every_public_name_is_documented():
    assert [name for name in irkit.__all__ if not re.search(rf"`(irkit\.)?{name}\b", text_of("docs/python.md"))] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_is_documented(name):
    words = set(re.findall(r"[\w-]+", text_of("docs/cli.md")))
    options = [each.opts for each in main.get_command(None, name).params if each.param_type_name == "option"]
    assert name in words
    assert [spellings for spellings in options if not words & set(spellings)] == []


def test_every_limit_is_documented_with_its_value():
    for limit in (each for each in vars(limits).values() if isinstance(each, limits.Limit)):
        assert re.search(rf"`{limit.variable}` \| {limit.default:,}", text_of("docs/limits.md")), limit


def test_the_changelog_begins_with_this_version():
    assert re.search(r"^## (\S+)", text_of("CHANGELOG.md"), re.MULTILINE)[1] == irkit.__version__
