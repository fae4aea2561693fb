"""Embed the quotations of Debian's `fortunes` package with all-MiniLM-L6-v2. Each one's file is its class."""

from pathlib import Path

import numpy as np

_TEXTS, _MODEL = Path("/usr/share/games/fortunes"), "Xenova/all-MiniLM-L6-v2"
_KEPT = Path(__file__).parents[1] / "build" / "embeddings.npz"
_TOPICS = "art computers definitions men-women people politics science songs-poems work zippy".split()  # noqa: SIM905
_BATCH, _TOKENS = 64, 96


def embeddings():
    """Return unit rows of 384 float32 and their classes, shuffled. They are computed once."""
    if not _KEPT.exists():
        topics = [(_TEXTS / topic).read_text(errors="replace").split("\n%\n")[:-1] for topic in _TOPICS]
        labels = np.repeat(np.arange(len(topics)), [len(texts) for texts in topics])
        X, order = (
            _embed([x for texts in topics for x in texts]),
            np.random.default_rng(0).permutation(len(labels)),
        )
        _KEPT.parent.mkdir(exist_ok=True)
        np.savez(_KEPT, X=X[order], y=labels[order])
    with np.load(_KEPT) as kept:
        return kept["X"], kept["y"]


def _embed(texts):
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json")).compile()
    model = InferenceSession(hf_hub_download(_MODEL, "onnx/model.onnx"))
    tokens, X = (
        [tokenizer.encode(text).ids[:_TOKENS] for text in texts],
        np.empty((len(texts), 384), np.float32),
    )
    for some in np.array_split(np.argsort([np.count_nonzero(x) for x in tokens]), len(texts) // _BATCH):
        ids = np.zeros((len(some), _TOKENS), np.int64)
        for row, text in zip(ids, some, strict=True):
            row[: len(tokens[text])] = tokens[text]
        ids = ids[:, ids.any(axis=0)]
        inputs = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}
        X[some] = np.einsum("itk,it->ik", model.run(None, inputs)[0], np.sign(ids))
    return X / np.linalg.norm(X, axis=1, keepdims=True)
