"""How much of the machine other programs are using.

A low priority would not do: Linux shares the processor between sessions first, and the service has its own.
"""

import time

import psutil

_NEGLIGIBLE = 0.15


class Crowding:
    def __init__(self) -> None:
        self._last = _seconds()

    def share(self) -> float:
        """The share of all cores' time, since the last call, that went to other processes."""
        now = _seconds()
        total, others = (after - before for before, after in zip(self._last, now, strict=True))
        self._last = now
        share = others / total if total > 0 else 0.0
        return share if share > _NEGLIGIBLE else 0.0


def _seconds() -> tuple[float, float]:
    times = psutil.cpu_times()
    busy = times.user + times.system
    return busy + times.nice + times.idle, busy - time.process_time()
