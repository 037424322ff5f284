import json
from typing import NamedTuple

import pytest

from irkit.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `irkit ...` in this process, from a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(each) for each in arguments], prog_name="irkit")
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
