"""How fast data is read and written, against scikit-learn and pandas: `python -m benchmarks.parsing`."""

import lzma
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from benchmarks.datasets import SHARED
from kubesvm.data.sources import read_whole
from kubesvm.data.svmlight import Dataset, format_svmlight

REPEATS = 7


def compare(name, path, ours, peer, theirs):
    """The two take turns, and each keeps its best time, so other work on the machine counts for little."""
    best = [np.inf, np.inf]
    for _ in range(REPEATS):
        for side, work in enumerate((ours, theirs)):
            start = time.perf_counter()
            work()
            best[side] = min(best[side], time.perf_counter() - start)
    size = path.stat().st_size / 1e6
    rates = " | ".join(f"{size / seconds:.0f}" for seconds in best)
    print(f"| {name} | {size:.1f} | {rates} | {peer} | {best[1] / best[0]:.1f}x |", flush=True)


def write(data, path):
    with path.open("w") as file:
        file.writelines(format_svmlight(data))


def main(folder):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 50)), rng.integers(2, size=20_000)
    sets = "a9a", "ijcnn1", "news20"
    for name in sets:
        (folder / name).write_bytes(lzma.decompress((SHARED / "data/sets" / f"{name}.xz").read_bytes()))
    dense = folder / "dense, 17 digits"
    ours = partial(write, Dataset(X, y.astype(float), 1), dense)
    ours()
    table = pd.DataFrame(X).add_prefix("x").assign(label=y)
    table.to_csv(folder / "dense.csv", index=False)
    table.to_parquet(folder / "dense.parquet")

    print("| File | MB | kubesvm, MB/s | Peer, MB/s | Peer | Ratio |\n|---|---|---|---|---|---|")
    readers = [(name, "scikit-learn", load_svmlight_file) for name in (*sets, dense.name)]
    readers += [("dense.csv", "pandas", pd.read_csv), ("dense.parquet", "pandas", pd.read_parquet)]
    for name, peer, read in readers:
        path = folder / name
        compare(name, path, partial(read_whole, str(path)), peer, partial(read, path))
    compare("writing dense", dense, ours, "scikit-learn", partial(dump_svmlight_file, X, y, f"{folder}/out"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
