"""Ten million rows through `kubesvm train --algorithm sgd`: `python -m benchmarks.streaming [ROWS]`.

The rows have 20 features and are sorted by label. The classes differ in their means and in their spreads,
so a kernel does better than a plane.
"""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS, TEST_ROWS, FEATURES = 10_000_000, 100_000, 20
_STEP, _REACH = 100_000, 9999
_NAMES = ["label", *(f"x{number + 1}" for number in range(FEATURES))]
_DIGITS = (
    np.array([f"{x / 1000:+.3f}" for x in range(-_REACH, _REACH + 1)], "S6").view(np.uint8).reshape(-1, 6)
)
_LINEAR, _KERNEL = ("-t", "linear"), ("-t", "rbf", "-g", "0.02", "--epochs", "1")
RUNS = {
    "LIBSVM text": ("txt", _LINEAR),
    "LIBSVM text, scaled": ("txt", (*_LINEAR, "--scale", "standard")),
    "Standard input": ("-", _LINEAR),
    "Two ranks": ("txt", (*_LINEAR, "--ranks", "2")),
    "CSV": ("csv", _LINEAR),
    "Parquet": ("parquet", _LINEAR),
    "RBF, 1,000 landmarks, one epoch": ("txt", _KERNEL),
}


def _text(labels, thousandths, prefixes):
    template = "0" + "".join(f"{prefix}+0.000" for prefix in prefixes) + "\n"
    lines = np.tile(np.frombuffer(template.encode(), np.uint8), (len(labels), 1))
    lines[:, 0] += labels.astype(np.uint8)
    for found, column in zip(re.finditer(r"\+", template), thousandths, strict=True):
        lines[:, found.start() : found.start() + 6] = _DIGITS.take(column + _REACH, axis=0)
    return lines.data


def write(stem, rows, seed):
    """Write the same rows as `stem`.txt, .csv and .parquet."""
    rng = np.random.default_rng(seed)
    with ExitStack() as stack:
        text, csv = (stack.enter_context(stem.with_suffix(x).open("wb")) for x in (".txt", ".csv"))
        schema = pa.schema([(name, pa.float64()) for name in _NAMES])
        parquet = stack.enter_context(pq.ParquetWriter(stem.with_suffix(".parquet"), schema))
        csv.write(f"{','.join(_NAMES)}\n".encode())
        for start in range(0, rows, _STEP):
            labels = 2 * np.arange(start, min(start + _STEP, rows)) // rows
            values = (
                rng.standard_normal((FEATURES, len(labels)), np.float32) * (1 + 0.3 * labels) + 0.4 * labels
            )
            thousandths = np.rint(1000 * values).astype(np.int64).clip(-_REACH, _REACH)
            text.write(_text(labels, thousandths, [f" {number + 1}:" for number in range(FEATURES)]))
            csv.write(_text(labels, thousandths, "," * FEATURES))
            parquet.write_table(pa.table([1.0 * labels, *(thousandths / 1000)], schema=schema))


def train(folder, stem, kind, options):
    """Return the seconds, the epochs, the peak MiB of all ranks together, and the test accuracy."""
    suffix = "txt" if kind == "-" else kind
    data = folder / f"{stem}.{suffix}"
    words = [sys.executable, "-m", "kubesvm", "train", "--algorithm", "sgd", *options]
    words += ["--test", folder / f"test.{suffix}", "-" if kind == "-" else data, folder / "model.npz"]
    with ExitStack() as stack:
        pipe = (
            stack.enter_context(subprocess.Popen(["cat", data], stdout=subprocess.PIPE))
            if kind == "-"
            else None
        )
        started = time.perf_counter()
        result = subprocess.run(words, stdin=pipe and pipe.stdout, capture_output=True, text=True)
        seconds = time.perf_counter() - started
    if result.returncode:
        sys.exit(result.stderr)
    peaks = re.findall(r"(?m)^ *\d+ +\S+ +cpu .* ([\d,]+)$", result.stdout)
    epochs, accuracy = (re.search(x, result.stdout)[1] for x in (r"after (\S+) epoch", r"Accuracy = (\S+)%"))
    return seconds, epochs, sum(int(peak.replace(",", "")) for peak in peaks), float(accuracy)


def main(rows=ROWS):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder / "train", rows, 0)
        write(folder / "test", min(rows, TEST_ROWS), 1)
        for kind, options in ("csv", _LINEAR), ("txt", _KERNEL):  # whatever must be compiled is, untimed
            train(folder, "test", kind, options)
        print(f"{rows:,} rows of {FEATURES} features\n")
        print("| Run | File, MB | Epochs | Seconds | Peak MiB | Test accuracy |\n|---|---|---|---|---|---|")
        for title, (kind, options) in RUNS.items():
            size = (folder / f"train.{'txt' if kind == '-' else kind}").stat().st_size
            seconds, epochs, peak, accuracy = train(folder, "train", kind, options)
            cells = title, f"{size / 1e6:,.0f}", epochs, f"{seconds:.1f}", f"{peak:,}", f"{accuracy:.2f}%"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
