"""Time kubesvm beside its peers, and check that they reach the same optimum."""

import pickle
import statistics
import tempfile
from multiprocessing import get_context
from pathlib import Path

import scipy.sparse

from benchmarks.cases import CASES
from benchmarks.harness import arguments
from benchmarks.programs import CACHE_MB, OURS, PEERS, measure
from benchmarks.scoring import accuracy, objective

_GIVE_UP_SECONDS = 900
_ROW = "{:9} {:>8} {:>7} {:>8} {:>15} {:>9} {:>9}"


def run_case(name, peers):
    """Print one case's table, and return kubesvm's speed as a multiple of the faster peer's."""
    case, results = CASES[name], {}
    X, y, *test = case.load()
    with tempfile.TemporaryDirectory() as folder:
        data_file = Path(folder, "data")
        data_file.write_bytes(pickle.dumps((X, y)))
        for program in *OURS, *peers:
            with get_context("spawn").Pool(1) as process:
                results[program] = process.apply_async(measure, (program, data_file, case.C, case.gamma)).get(
                    _GIVE_UP_SECONDS
                )

    objectives = {program: objective(result, X, case.gamma) for program, result in results.items()}
    reference = "libsvm" if "libsvm" in peers else peers[0]
    peer_seconds = min(results[peer].seconds for peer in peers)
    data_mb = (X.data.nbytes + X.indices.nbytes if scipy.sparse.issparse(X) else X.nbytes) / 2**20
    print(f"\n{name}: {X.shape[0]:,} × {X.shape[1]:,}, C {case.C}, γ {case.gamma}", end="; ")
    print(f"memory allowed {CACHE_MB + 3 * data_mb + 400:.0f} MB; gap is to {reference}, and lower is better")
    print(_ROW.format("program", "seconds", "ratio", "peak MB", "objective", "gap", "accuracy"))
    for program, result in results.items():
        gap = (objectives[program] - objectives[reference]) / abs(objectives[reference])
        speed = f"{result.seconds:.2f}", f"{peer_seconds / result.seconds:.2f}x", f"{result.peak_mb:.0f}"
        score = f"{accuracy(result, X, case.gamma, *test):.2%}"
        print(_ROW.format(program, *speed, f"{objectives[program]:.3f}", f"{gap:+.1e}", score), flush=True)
    return peer_seconds / results["kubesvm"].seconds


def main():
    given = arguments("benchmarks", __doc__, CASES, PEERS)
    try:
        ratios = [run_case(name, given.peers) for name in given.cases]
    except FileNotFoundError as error:
        raise SystemExit(
            f"{error.filename} is missing; docs/performance.md says where the data goes"
        ) from None
    print(f"\ngeometric mean: {statistics.geometric_mean(ratios):.2f}x the faster peer")


if __name__ == "__main__":
    main()
