import runpy

from tests.support import ROOT


def test_the_page_of_ops_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make_ops_page.py"))
    page = maker["PAGE"].read_text(encoding="utf-8")
    assert page == maker["current_page"](), "Run python docs/make_ops_page.py"
    assert "Gather (1, 7, 8)" in page and "ScaleShift" in page
