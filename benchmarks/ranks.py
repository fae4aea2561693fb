"""Time jobs on equal, slow, busy and distant ranks, each beside one rank."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from sklearn.datasets import dump_svmlight_file

from benchmarks.cases import TWO_CLASS as CASES
from benchmarks.scaling import Model
from benchmarks.worlds import World, round_trip_ms, run

DEFAULT_CASES = ("adult-hard", "fashion", "real-dense")
WORLDS = {
    "one": World(1),
    "two": World(2),
    "sse2-alone": World(1, sse2=True),
    "sse2": World(2, sse2=True),
    "sse2-equal": World(2, "equal", sse2=True),
    "busy": World(2, busy_from=0),
    "busy-later": World(2, busy_from=0.2),
    "busy-equal": World(2, "equal", busy_from=0),
    "delay": World(2, delay_ms=1),
    "delay-equal": World(2, "equal", delay_ms=1),
}
_FILES = Path(__file__).parents[1] / "build" / "cases"
_PAUSE_SECONDS = 3  # on a virtual machine, memory that was just freed is quicker to touch than any other
_ROW = "{:12} {:>7} {:>11} {:>7} {:>11} {:>8} {:>14}  {}"


def job_of(name):
    """Return the manifest's spec. The case is written as text once."""
    case, path = CASES[name], _FILES / name
    if not path.exists():
        _FILES.mkdir(parents=True, exist_ok=True)
        dump_svmlight_file(*case.load()[:2], str(path.with_suffix(".part")), zero_based=False)
        path.with_suffix(".part").rename(path)
    return {"data": {"train": str(path)}, "model": {"c": case.C, "kernel": {"gamma": case.gamma}}}


def time_worlds(spec, worlds, repeats, folder):
    """Return each world's reports, from the fastest to the slowest. The worlds take turns."""
    reports = {name: [] for name in worlds}
    for _ in range(repeats):
        for name, world in worlds.items():
            if (world.shares == "equal" or name == "sse2-alone") and reports[name]:  # slow, and steady
                continue
            time.sleep(_PAUSE_SECONDS)
            alone = reports["one"][-1]["seconds"]["train"] if reports["one"] else 0
            reports[name].append(run(world, spec, folder, alone))
    return {name: sorted(runs, key=lambda x: x["seconds"]["train"]) for name, runs in reports.items()}


def print_times(worlds, reports):
    """The efficiency is the world's speed over the sum of its ranks' speeds alone."""
    seconds = {name: statistics.median(x["seconds"]["train"] for x in runs) for name, runs in reports.items()}
    print(_ROW.format("ranks", "train s", "range", "of one", "efficiency", "total s", "objective", "rows"))
    for name, runs in reports.items():
        world, middle = worlds[name], runs[len(runs) // 2]
        last = seconds.get("sse2-alone") if world.sse2 else seconds["one"]
        plain = world.ranks > 1 and last and world.busy_from is None and not world.delay_ms
        efficiency = (
            f"{1 / seconds[name] / ((world.ranks - 1) / seconds['one'] + 1 / last):.2f}" if plain else ""
        )
        times = f"{seconds[name]:.2f}", "-".join(f"{x['seconds']['train']:.2f}" for x in (runs[0], runs[-1]))
        ratio, total = seconds[name] / seconds["one"], statistics.median(x["seconds"]["total"] for x in runs)
        rows = " ".join(str(rank["rows"]) for rank in middle["ranks"])
        figures = f"{ratio:.2f}", efficiency, f"{total:.2f}", f"{middle['objective']:.3f}"
        print(_ROW.format(name, *times, *figures, rows), flush=True)


def print_memory(spec, folder):
    """Data memory is a rank's peak with no cache, less its peak on a few rows."""
    few = folder / "few"
    with Path(spec["data"]["train"]).open() as lines:
        few.write_text("".join(next(lines) for _ in range(1200)))
    used = {}
    for ranks in 1, 4:
        world = World(ranks, "equal", cache_mb=0)
        full, base = (run(world, x, folder)["ranks"] for x in (spec, {**spec, "data": {"train": str(few)}}))
        used[ranks] = [
            (a["peakMemoryBytes"] - b["peakMemoryBytes"]) / 2**20 for a, b in zip(full, base, strict=True)
        ]
    parts = ", ".join(f"{x:.0f} ({x / used[1][0]:.0%})" for x in used[4])
    print(f"data memory in MiB: one rank {used[1][0]:.0f}; four ranks {parts}")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ranks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default {', '.join(DEFAULT_CASES)}")
    parser.add_argument("--only", nargs="*", choices=[*WORLDS, "memory"], help="measure only these")
    parser.add_argument(
        "--equal", nargs="*", type=int, default=[], metavar="N", help="also time N equal ranks"
    )
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no case is called {unknown.pop()}")
    wanted = [*WORLDS, "memory"] if arguments.only is None else ["one", *arguments.only]
    worlds = {name: world for name, world in WORLDS.items() if name in wanted}
    worlds |= {f"{ranks} ranks": World(ranks) for ranks in arguments.equal}
    for delay in {world.delay_ms for world in worlds.values()} - {0}:
        print(f"with {delay:g} ms each way, a round trip takes {round_trip_ms(delay):.2f} ms")
    for name in arguments.cases or DEFAULT_CASES:
        print(f"\n{name}")
        with tempfile.TemporaryDirectory() as scratch:
            spec, folder = job_of(name), Path(scratch)
            for sse2 in {world.sse2 for world in worlds.values()}:  # compile
                run(World(2, "equal", sse2), {**spec, "solver": {"maxRounds": 40}}, folder)
            reports = time_worlds(spec, worlds, arguments.repeats, folder)
            print_times(worlds, reports)
            if "two" in worlds:
                print(
                    *Model.fit(*(reports[x][arguments.repeats // 2] for x in ("one", "two"))).lines(),
                    sep="\n",
                )
            if "memory" in wanted:
                print_memory(spec, folder)


if __name__ == "__main__":
    main()
