import re
import runpy

from irkit.linter.rules import NEXT_STEPS
from tests.support import ROOT


def test_the_page_of_lint_lists_every_rule():
    page = (ROOT / "docs" / "lint.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\| `([\w-]+)`", page, re.MULTILINE)) == sorted(NEXT_STEPS)


def test_the_page_of_legacy_layers_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make_legacy_page.py"))
    page = maker["PAGE"].read_text(encoding="utf-8")
    assert page == maker["current_page"](), "Run python docs/make_legacy_page.py"
    assert "| ScaleShift |" in page and "| None |" not in page
