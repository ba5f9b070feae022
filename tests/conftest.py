import json
import sys
from dataclasses import dataclass

import pytest

from nextpick.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process, through its real entry point, and check its exit code."""

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["nextpick", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        outcome = Outcome(ended.value.code, *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return run


@pytest.fixture
def clock(monkeypatch):
    """A `time.monotonic` that moves on a tenth of a second whenever it is read. `clock.now` is its last reading."""

    class Clock:
        now = 0.0

        def __call__(self):
            self.now += 0.1
            return self.now

    monkeypatch.setattr("time.monotonic", ticking := Clock())
    return ticking
