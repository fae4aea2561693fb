"""Time chunking and the cascade beside the direct solver, on one rank and two, each with one core."""

import tempfile
from pathlib import Path

from benchmarks.datasets import SHARED
from benchmarks.harness import arguments
from benchmarks.ranks import job_of
from benchmarks.worlds import World, run

CASES = {"adult": "a9a.t.xz", "ijcnn1": "ijcnn1.t.xz"}
METHODS = {
    "direct": {},
    "chunking": {"algorithm": "chunking"},
    "cascade": {"algorithm": "cascade"},
    "chunking, single pass": {"algorithm": "chunking", "chunks": {"singlePass": True}},
    "cascade, single pass": {"algorithm": "cascade", "chunks": {"singlePass": True}},
}
_RUNS = 3


def compare(name, folder):
    spec = job_of(name)
    spec["data"]["test"] = str(SHARED / "data" / "sets" / CASES[name])
    for method, solver in METHODS.items():
        cells = []
        for ranks in 1, 2:
            reports = [run(World(ranks), spec | {"solver": solver}, folder) for _ in range(_RUNS)]
            best = min(reports, key=lambda report: report["seconds"]["train"])
            cells.append((f"{best['seconds']['train']:.2f}", f"{best['objective']:.2f}"))
        seconds, objectives = (" | ".join(column) for column in zip(*cells, strict=True))
        yield f"| {name} | {method} | {seconds} | {objectives} | {best['test']['accuracy']:.2%} |"


if __name__ == "__main__":
    names = arguments("benchmarks.chunks", __doc__, CASES).cases
    print("| Data | Method | 1 rank, s | 2 ranks, s | Objective on 1 | On 2 | Accuracy |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in names:
            for row in compare(case, Path(scratch)):
                print(row, flush=True)
