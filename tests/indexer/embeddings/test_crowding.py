import subprocess
import sys

import psutil

from indexer.embeddings.worker import CpuMonitor


def test_programs_that_keep_the_cores_busy_are_noticed():
    work = "import time\nwhile time.process_time() < 0.4: pass"
    crowding = CpuMonitor()
    for process in [subprocess.Popen([sys.executable, "-c", work]) for _ in range(psutil.cpu_count())]:
        process.wait()
    assert 0.15 < crowding.share() <= 1.1
