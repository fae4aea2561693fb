import socket

import numpy as np

from kubesvm.job.census import gather_rank_reports
from kubesvm.job.report import RankReport
from kubesvm.job.tables import rank_tables
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.record import PHASES, Telemetry


def test_each_figure_of_a_rank_stands_under_its_title():
    seconds = {phase: number + 0.25 for number, phase in enumerate(PHASES)}
    counts = {"kernel_evaluations": 12_345_678_901, "cache_hits": 4000, "cache_misses": 5}
    telemetry = Telemetry(seconds=seconds, rows=1234, threads=3, cache_bytes=6 * 2**20, **counts)
    np.ones(2**25)  # 256 MiB, which are freed again
    [rank] = gather_rank_reports(telemetry, Communicator())
    _, work, _, phases, times = (line.split() for line in rank_tables([rank]))

    assert rank.host == socket.gethostname()
    assert 2**28 < rank.peak_memory_bytes < 2**35
    assert work[2:] == [
        "cpu",
        "1,234",
        "3",
        "1.23e+10",
        "4,000",
        "5",
        "6",
        f"{rank.peak_memory_bytes / 2**20:,.0f}",
    ]
    assert dict(zip(phases[1:], map(float, times[2:]), strict=True)) == seconds


def test_the_tables_of_a_huge_job_fit_110_columns():
    rank = RankReport(
        rank=1023,
        host=f"{'long-' * 11}pool-17",
        device="cuda",
        rebalances=0,
        rows=999_999_999,
        threads=1024,
        kernel_evaluations=10**18,
        cache_hits=9_999_999,
        cache_misses=9_999_999,
        cache_bytes=2**42,
        peak_memory_bytes=2**42,
        seconds=dict.fromkeys(PHASES, 999_999.0),
    )
    lines = rank_tables([rank])

    assert max(map(len, lines)) <= 110
    assert "pool-17" in lines[1]
