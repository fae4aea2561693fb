"""The tables of ranks that close a run. They fit 110 columns."""

from collections.abc import Sequence

from kubesvm.job.report import RankReport
from kubesvm.telemetry.record import PHASES

_HOST_WIDTH = 15


def rank_tables(ranks: Sequence[RankReport]) -> list[str]:
    """Return the lines of two tables: what each rank held and did, and where its time went."""
    work = [
        {
            "rank": str(rank.rank),
            "host": _abridged(rank.host),
            "device": rank.device,
            "rows": f"{rank.rows:,}",
            "threads": str(rank.threads),
            "kernel evals": _rounded(rank.kernel_evaluations),
            "cache hits": _rounded(rank.cache_hits),
            "misses": _rounded(rank.cache_misses),
            "cache MiB": _mebibytes(rank.cache_bytes),
            "peak MiB": _mebibytes(rank.peak_memory_bytes),
        }
        for rank in ranks
    ]
    times = [
        {"seconds": f"rank {rank.rank}"} | {phase: _seconds(rank.seconds[phase]) for phase in PHASES}
        for rank in ranks
    ]
    return [*aligned(work), "", *aligned(times)]


def aligned(rows: Sequence[dict[str, str]]) -> list[str]:
    widths = {title: max(len(title), *(len(row[title]) for row in rows)) for title in rows[0]}
    titles = {title: title for title in widths}
    return ["  ".join(row[title].rjust(width) for title, width in widths.items()) for row in (titles, *rows)]


def _abridged(host: str) -> str:
    """Keep the end, which is where the names of a job's pods differ."""
    return host if len(host) <= _HOST_WIDTH else f"...{host[3 - _HOST_WIDTH :]}"


def _rounded(count: int) -> str:
    return f"{count:,}" if count < 10**7 else f"{count:.2e}"


def _mebibytes(count: int) -> str:
    return f"{count / 2**20:,.0f}"


def _seconds(seconds: float) -> str:
    return f"{seconds:.2f}" if seconds < 1000 else f"{seconds:.0f}"
