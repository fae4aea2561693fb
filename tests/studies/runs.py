"""Made-up reports, and a trainer that writes them."""

import json
import os
import sys
from pathlib import Path

from kubesvm.telemetry.record import PHASES


def fields(ranks=1, seconds=8.0, threads=1, **changes):
    """Return the content of a report.json."""
    rank = {"host": "node", "device": "cpu", "rows": 10, "rebalances": 0, "threads": threads}
    rank |= dict.fromkeys(("kernelEvaluations", "cacheHits", "cacheMisses", "cacheBytes"), 0)
    rank |= {"peakMemoryBytes": 2**27, "seconds": dict.fromkeys(PHASES, seconds / 8)}
    return {
        **{"converged": True, "ending": "converged", "objective": -100.0, "rho": 0.5, "gap": 9e-4},
        **{"supportVectors": 9, "boundedSupportVectors": 3, "rounds": 40, "tolerance": 1e-3},
        **{"algorithm": "smo", "precision": "float32", "type": "c-svc", "c": 1.0, "rows": 80, "features": 4},
        "kernel": {"type": "rbf", "gamma": 0.25, "degree": 3, "coef0": 0.0},
        "seconds": {"load": 1.0, "train": seconds, "total": seconds + 5},
        "ranks": [{"rank": number} | rank for number in range(ranks)],
    } | changes


def write(folder, content):
    Path(folder).mkdir()
    Path(folder, "report.json").write_text(json.dumps(content))
    return f"{folder}/report.json"


def act_as_trainer():
    """Stand in for `kubesvm run`, with the next step of script.json: a time, some fields or a fate."""
    options = dict(word.removeprefix("--").split("=", 1) for word in sys.argv[3:])
    step, *rest = json.loads(Path("script.json").read_text())
    Path("script.json").write_text(json.dumps(rest))
    with Path("calls").open("a") as calls:
        print(json.dumps(options | json.loads(Path(sys.argv[2]).read_text())), file=calls)
    match step:
        case "killed":
            os.kill(os.getpid(), 9)
        case ["error", message, status]:
            Path(options["summary"]).write_text(json.dumps({"error": message}))
            sys.exit(status)
        case "compiles":
            from kubesvm.telemetry.display import Lines

            Lines().compiling()
            step = 1000
    changes = step if isinstance(step, dict) else {"seconds": step}
    write(options["output"], fields(int(options["ranks"]), **changes))


if __name__ == "__main__":
    act_as_trainer()
