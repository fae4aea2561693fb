"""How fast files are read and written, beside the usual tools: `python -m benchmarks.parsing [WORD...]`.

Words choose the cases whose names hold one of them.
"""

import gzip
import io
import lzma
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import FASHION, SHARED, idx_set, libsvm_set
from kubesvm.data.ranges import Limits
from kubesvm.data.scaling import fit_scaling
from kubesvm.data.sources import read_whole
from kubesvm.data.svmlight import Dataset, format_svmlight
from kubesvm.job.answer_tables import Columns, Delimited
from kubesvm.job.answers import Answers, Plain
from kubesvm.job.rescaling import rescale
from kubesvm.model.files import encode_model, load_model
from kubesvm.model.kernel import Kernel
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads

REPEATS, PATIENCE = 7, 1.5
ROWS, VECTORS = 500_000, 50_000


def normal(rows, width=20, decimals=None):
    X = np.random.default_rng(0).normal(size=(rows, width))
    return X if decimals is None else X.round(decimals), (X[:, 0] > 0).astype(int)


def fashion():
    return tuple(part[:30_000] for part in idx_set(FASHION))


def table_of(X, y, **others):
    return pa.table({f"x{at}": column for at, column in enumerate(X.T)} | others | {"label": y})


def reading(path):
    return partial(read_whole, path, threads=usable_threads(Communicator()))


def text(name, suffix=""):
    content = lzma.decompress((SHARED / "data/sets" / f"{name}.xz").read_bytes())
    Path(path := f"data{suffix}").write_bytes(gzip.compress(content) if suffix else content)
    return reading(path), {"scikit-learn": partial(load_svmlight_file, path)}


def dense_text(X, y):
    with Path("data").open("w") as file:
        file.writelines(format_svmlight(Dataset(X, y.astype(float), 1)))
    return reading("data"), {"scikit-learn": partial(load_svmlight_file, "data")}


def delimited(X, y, **others):
    """The peers only read, where kubesvm also makes one matrix of features."""
    csv.write_csv(table_of(X, y, **others), "data.csv", csv.WriteOptions(quoting_style="none"))
    peers = {"pandas": pd.read_csv, "pyarrow": csv.read_csv}
    return reading("data.csv"), {name: partial(read, "data.csv") for name, read in peers.items()}


def worded(columns):
    (X, y), rng = normal(ROWS, 20 - columns, 4), np.random.default_rng(1)
    jobs = np.array(["Private", "Self-emp", "Local-gov", "Never-worked", "Federal"])
    return delimited(
        X, np.array(["no", "yes"])[y], **{f"c{at}": rng.choice(jobs, ROWS) for at in range(columns)}
    )


def columnar(X, y):
    parquet.write_table(table_of(X, y), "data.parquet")
    return reading("data.parquet"), {"pandas": lambda: pd.read_parquet("data.parquet").to_numpy(float)}


def archive(X, y):
    np.savez("data.npz", X=X, y=y)
    return reading("data.npz"), {"NumPy": lambda: np.load("data.npz")["X"].astype(float, copy=False)}


def standardising(X, _):
    peer = partial(StandardScaler().fit_transform, X)
    return lambda: fit_scaling(X, "standard", True).apply(X), {"scikit-learn": peer}


def rescaling(X, y):
    dense_text(X, y)
    peer = partial(subprocess.run, ["svm-scale", "data"], stdout=DEVNULL, stderr=DEVNULL, check=True)
    return lambda: sum(map(len, rescale("data", Limits(-1, 1), None, None, None, len))), {"svm-scale": peer}


def model_of(vectors):
    count = vectors.shape[0]
    classes = np.array([1.0, -1.0]), np.array([count // 2, count - count // 2])
    return Model("c-svc", Kernel("rbf", 0.1), vectors, normal(count, 1)[0].T, np.zeros(1), *classes)


def storing(action, name, layout):
    """The peers handle the vectors and coefficients alone."""
    rows = np.arange(VECTORS) % 15_935
    vectors = normal(VECTORS)[0] if layout == "dense" else sparse.csr_array(libsvm_set("news20")[0][rows] / 7)
    model, path = model_of(vectors), Path(name)
    path.write_bytes(encode_model(model, path))
    if path.suffix:
        stored = dict(np.load(path))
        peer, save, load = "NumPy", lambda: np.savez(io.BytesIO(), **stored), lambda: dict(np.load(path))
    else:
        Path("vectors").write_bytes(path.read_bytes().partition(b"\nSV\n")[2])
        peer, load = "scikit-learn", partial(load_svmlight_file, "vectors")
        save = partial(dump_svmlight_file, vectors, model.coefficients[0], "/dev/null")
    if action == "save":
        return partial(encode_model, model, path), {peer: save}
    return partial(load_model, name), {peer: load}


def answering(probability, as_table):
    model, chances = model_of(np.ones((2, 1))), np.random.default_rng(0).dirichlet([1, 1], ROWS)
    labels = model.labels[chances.argmax(axis=1)]
    answers = Answers(labels, chances if probability else None, chances[:, :1], None)
    table = pd.DataFrame(chances if probability else {}, range(ROWS)).assign(label=labels.astype(int))
    if as_table:
        layout = Delimited(Columns(model, probability, False, None), ",", len, print)
    else:
        layout = Plain(model, probability, len)
    peer = partial(table.to_csv, index=False, float_format=None if as_table else "%g")
    return partial(layout.write, answers), {"pandas": peer}


CASES = {
    **{f"Read LIBSVM, {name}": partial(text, name) for name in ("a9a", "ijcnn1", "news20")},
    "Read LIBSVM, news20.gz": partial(text, "news20", ".gz"),
    "Read LIBSVM, 500,000 × 20": lambda: dense_text(*normal(ROWS, decimals=4)),
    "Read CSV, 150 × 20": lambda: delimited(*normal(150, decimals=4)),
    "Read CSV, 5,000 × 20": lambda: delimited(*normal(5_000, decimals=4)),
    "Read CSV, 500,000 × 20": lambda: delimited(*normal(ROWS, decimals=4)),
    "Read CSV, the same in 17 digits": lambda: delimited(*normal(ROWS)),
    "Read CSV, the same with words for labels": partial(worded, 0),
    "Read CSV, the same with 8 columns of words": partial(worded, 8),
    "Read CSV, fashion": lambda: delimited(*fashion()),
    "Read Parquet, 500,000 × 20": lambda: columnar(*normal(ROWS)),
    "Read Parquet, fashion": lambda: columnar(*fashion()),
    "Read .npz, 500,000 × 20": lambda: archive(*normal(ROWS)),
    "Read .npz, fashion": lambda: archive(*fashion()),
    "Standardise, 500,000 × 20": lambda: standardising(*normal(ROWS)),
    "`kubesvm scale`, 100,000 × 20": lambda: rescaling(*normal(100_000, decimals=4)),
    **{
        f"{action.title()} a {layout} model, {kind}": partial(storing, action, name, layout)
        for kind, name in {".npz": "model.npz", "LIBSVM's": "model"}.items()
        for layout in ("dense", "sparse")
        for action in ("save", "load")
    },
    "Write 500,000 labels": partial(answering, False, False),
    "Write them with probabilities": partial(answering, True, False),
    "Write those as CSV": partial(answering, True, True),
}


def best_times(works):
    """They take turns, and each keeps its best time, so other work on the machine counts for little."""
    times = [[] for _ in works]
    for turn in range(REPEATS):
        for work, own in zip(works, times, strict=True):
            if turn < 2 or sum(own) < PATIENCE:
                start = time.perf_counter()
                work()
                own.append(time.perf_counter() - start)
    return [1000 * min(own) for own in times]


def main(words):
    print("| Case | kubesvm, ms | The faster peer's | Peer | Ratio |\n|---|---|---|---|---|")
    for name, prepare in CASES.items():
        if not words or any(word.lower() in name.lower() for word in words):
            work, peers = prepare()
            ours, *others = best_times([work, *peers.values()])
            theirs, peer = min(zip(others, peers, strict=True))
            print(f"| {name} | {ours:,.1f} | {theirs:,.1f} | {peer} | {theirs / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(sys.argv[1:])
