"""What the benchmarks share: their arguments, and how a call is timed."""

import argparse
import time


def arguments(module, description, cases, peers=()):
    """Parse the command line. The result's `cases` are all of them unless some were named."""
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}; by default all")
    if peers:
        parser.add_argument("--peer", choices=peers, help="time only this peer")
    given = parser.parse_args()
    if unknown := set(given.cases) - set(cases):
        parser.error(f"no case is called {unknown.pop()}")
    given.cases = given.cases or list(cases)
    given.peers = [given.peer] if peers and given.peer else peers
    return given


def best_time(call, runs=3, patience=10.0):
    """Return the least seconds of so many runs, or of fewer once they have taken so long, and a result."""
    times = []
    while len(times) < runs and sum(times) < patience:
        start, result = time.perf_counter(), call()
        times.append(time.perf_counter() - start)
    return min(times), result
