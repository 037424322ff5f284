import sys

from irkit.registry import Registry


def test_a_type_is_found_in_any_case_and_keeps_its_entries_in_order():
    table = Registry(__name__)
    table.add("first", "ReLU", "Abs")
    assert table.register("RELU")("second") == "second"
    assert (table["relu"], table.all("Relu"), table.all("Exp")) == ("second", ["first", "second"], [])
    assert dict(table) == {"relu": "second", "abs": "first"}


def test_every_module_of_the_home_is_imported_at_the_first_look_up(tmp_path, monkeypatch):
    (home := tmp_path / "home_of_entries").mkdir()
    (home / "__init__.py").write_text("from irkit.registry import Registry\nTABLE = Registry(__name__)")
    (home / "entries.py").write_text("from home_of_entries import TABLE\nTABLE.add(1, 'Add')")
    monkeypatch.syspath_prepend(tmp_path)
    from home_of_entries import TABLE

    assert "home_of_entries.entries" not in sys.modules
    assert TABLE["Add"] == 1
