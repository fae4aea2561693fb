"""Time training and prediction beside the peers, and check that all reach the same optimum."""

import math
import pickle
import platform
import statistics
import tempfile
from pathlib import Path

from benchmarks import cases, other_cases
from benchmarks.harness import arguments
from benchmarks.programs import OURS, PEERS, run, ways
from benchmarks.scoring import objective

GROUPS = {"tuned": cases.CASES, "other": other_cases.CASES}
CASES = cases.CASES | other_cases.CASES
_GIVE_UP_SECONDS, _OUTRUN = 150, 1.1
_HANGS = {("web", "intelex"): 20}  # seconds; on some CPUs it never returns
_ROW = "{:8} {:>8} {:>7} {:>9} {:>7} {:>7} {:>17} {:>8} {:>7}"


def run_case(name, programs):
    """Print one case's table. Return each program's speed at fitting and predicting, in the faster peer's."""
    case, results = CASES[name], {}
    data = X, y, *_ = case.load()
    print(f"\n{name}: {X.shape[0]:,} × {X.shape[1]:,}; the gap is to the best peer, and lower is better")
    fastest = quickest = math.inf
    with tempfile.TemporaryDirectory() as folder:
        problem_file = Path(folder, "problem")
        problem_file.write_bytes(pickle.dumps(((case.estimator, case.settings, case.grid), data)))
        for program in programs:
            for way in ways(program, case, X):
                # A peer is stopped once it cannot be the faster.
                seconds = min(_HANGS.get((name, program), _GIVE_UP_SECONDS), _OUTRUN * fastest + 1)
                if not (result := run(program, way, problem_file, seconds)):
                    continue
                results[program] = min(result, results.get(program, result), key=lambda x: x.seconds)
                if program in PEERS:
                    fastest, quickest = min(fastest, result.seconds), min(quickest, result.predicting)
    objectives = {program: objective(case, result, X, y) for program, result in results.items()}
    reference = min((objectives[peer] for peer in PEERS if peer in results), default=math.nan)
    ratios = {program: (fastest / x.seconds, quickest / x.predicting) for program, x in results.items()}
    print(
        _ROW.format("program", "fit s", "ratio", "predict s", "ratio", "peak MB", "objective", "gap", "score")
    )
    for program, result in results.items():
        (fit, predict), value = ratios[program], objectives[program]
        times = f"{result.seconds:.3f}", f"{fit:.1f}x", f"{result.predicting:.4f}", f"{predict:.1f}x"
        quality = f"{value:.10g}", f"{(value - reference) / abs(reference):+.0e}", f"{result.score:.4f}"
        print(_ROW.format(program, *times, f"{result.peak_mb:.0f}", *quality), flush=True)
    return ratios if fastest < math.inf else {}


def main():
    given = arguments("benchmarks", __doc__, CASES, PEERS)
    ours = [x for x in OURS if x != "avx2" or platform.machine() == "x86_64"]
    try:
        ratios = {name: run_case(name, [*ours, *given.peers]) for name in given.cases}
    except FileNotFoundError as error:
        raise SystemExit(
            f"{error.filename} is missing; docs/performance.md says where the data goes"
        ) from None
    print("\ngeometric means, of the cases that a peer finished:")
    for group, names in GROUPS.items():
        for program in ours:
            if own := [ratios[name][program] for name in names if program in ratios.get(name, ())]:
                fit, predict = map(statistics.geometric_mean, zip(*own, strict=True))
                print(f"{len(own)} {group}, {program}: fit {fit:.1f}x, predict {predict:.1f}x")


if __name__ == "__main__":
    main()
