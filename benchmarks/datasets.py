"""Public data sets, read without kubesvm's own code."""

import gzip
import lzma
import os
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file

SHARED = Path(os.environ.get("KUBESVM_SHARED", Path(__file__).parents[2] / "shared"))
FASHION = Path(os.environ.get("KUBESVM_FASHION", "/usr/share/datasets/fashion-mnist"))
MNIST = Path(os.environ.get("KUBESVM_MNIST", Path(__file__).parents[1] / "build" / "mnist"))


def open_set(name):
    """Open `data/sets/NAME` or `NAME.xz` in the shared folder."""
    path = SHARED / "data" / "sets" / name
    return path.open("rb") if path.exists() else lzma.open(f"{path}.xz")


def libsvm_set(name, features=None):
    """Return (CSR samples, labels)."""
    with open_set(name) as file:
        X, y = load_svmlight_file(file, n_features=features)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y


def idx_set(folder, part="train", suffix=".gz"):
    """Return (pixels, labels) from files in MNIST's layout."""

    def read(name, header):
        content = (folder / f"{part}-{name}-ubyte{suffix}").read_bytes()
        return np.frombuffer(gzip.decompress(content) if suffix else content, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)
