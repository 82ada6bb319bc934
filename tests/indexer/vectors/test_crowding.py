import time
from types import SimpleNamespace

import psutil
import pytest

from indexer.vectors.crowding import Crowding


@pytest.mark.parametrize(
    ("busy", "own", "share"), [(10, 10, 0), (10, 9, 0), (10, 5, 0.5), (6, 1, 0.5), (0, 0, 0)]
)
def test_only_the_work_of_other_processes_counts(monkeypatch, busy, own, share):
    def clocks(busy, idle, own):
        monkeypatch.setattr(
            psutil, "cpu_times", lambda: SimpleNamespace(user=busy, system=0, nice=0, idle=idle)
        )
        monkeypatch.setattr(time, "process_time", lambda: own)

    clocks(100, 100, 7)
    crowding = Crowding()
    clocks(100 + busy, 110 - busy, 7 + own)
    assert crowding.share() == share
    assert crowding.share() == 0
