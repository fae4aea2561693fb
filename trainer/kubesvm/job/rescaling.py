"""Scaling LIBSVM text in two passes, with the output and the warnings of svm-scale."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kubesvm.arrays import Matrix, Vector
from kubesvm.data.ahead import in_threads
from kubesvm.data.batches import text_batches
from kubesvm.data.formats import format_of
from kubesvm.data.parts import find_parts
from kubesvm.data.printing import print_samples
from kubesvm.data.ranges import Factors, Limits, Survey, format_factors, read_factors, survey
from kubesvm.data.storage import check_writable, open_text, write_atomically, writing_to
from kubesvm.data.uri import local_path, redacted
from kubesvm.errors import InputError
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads

_VALUES_AT_ONCE = 2**16


def rescale(
    data: str,
    limits: Limits,
    label_limits: Limits | None,
    save: Path | None,
    restore: str | None,
    warn: Callable[[str], None],
) -> Iterator[bytes]:
    """Yield the scaled text. The first pass has read every line by the time that any is yielded."""
    if save:
        check_writable(save)
    if restore:
        with open_text(restore) as stream:
            restored = read_factors(stream, redacted(restore))
    name, parts, threads = redacted(data), _parts(data), usable_threads(Communicator())
    seen = survey(_batches(parts, threads))
    if seen.uses_zero:
        warn("WARNING: minimal feature index is 0, but indices should start from 1")
    factors = Factors(limits, seen.features, label_limits, seen.labels or Limits(0, 0))
    if restore:
        factors = _adopted(restored, factors)
        for index in np.setdiff1d(seen.features.indices, [0, *restored.features.indices]):
            warn(
                f"WARNING: feature index {index} appeared in file {name} was not seen in the scaling factor "
                f"file {redacted(restore)}. The feature is scaled to 0."
            )
    if label_limits and seen.labels is None:
        raise InputError(f"-y/--label-limits: {name} has no labels")
    if save:
        with writing_to(save), write_atomically(save) as file:
            file.write("".join(format_factors(factors)).encode())
        if seen.uses_zero:
            warn(f"WARNING: scaling factors with indices smaller than 1 are not stored to the file {save}.")
    yield from _scaled(_batches(parts, threads), factors, seen, warn, threads)


def _parts(data: str) -> list[str]:
    path = local_path(data)
    if path.is_fifo() or path.is_char_device():
        raise InputError(f"{data} is read twice, which a pipe does not allow; save it to a file")
    parts = find_parts(data)
    if format_of(parts, "auto") != "libsvm":
        raise InputError(f"{redacted(data)} is not LIBSVM text; to scale a table, train with --scale")
    return parts


def _batches(parts: list[str], threads: int) -> Iterator[tuple[Matrix, Vector | None]]:
    for part in parts:
        batches = text_batches(part, 0, zeros=True, threads=threads)
        yield from ((x.samples, x.labels) for x in batches if x.samples.shape[0])


def _adopted(restored: Factors, own: Factors) -> Factors:
    """What a range file does not cover, the labels or index 0, is scaled by the data's own range."""
    features = restored.features[restored.features.lows != restored.features.highs]
    if 0 not in restored.features.indices:
        features = own.features[own.features.indices == 0] + features
    return replace(restored if restored.label_limits else own, limits=restored.limits, features=features)


def _scaled(
    batches: Iterator[tuple[Matrix, Vector | None]],
    factors: Factors,
    seen: Survey,
    warn: Callable[[str], None],
    threads: int,
) -> Iterator[bytes]:
    filled, pairs = np.count_nonzero(factors.absent()), 0

    def pieces() -> Iterator[tuple[Matrix, Vector | None]]:
        for samples, labels in batches:
            height = samples.shape[0]
            step = _VALUES_AT_ONCE // (filled + samples.nnz // height + 1) + 1
            for rows in (slice(start, start + step) for start in range(0, height, step)):
                yield samples[rows], None if labels is None else labels[rows]

    def printed(piece: tuple[Matrix, Vector | None]) -> tuple[bytes, int]:
        scaled, labels = factors.scale(piece[0]), None if piece[1] is None else factors.scale_labels(piece[1])
        return print_samples(labels, scaled, factors.features.indices), scaled.nnz

    for text, count in in_threads(printed, pieces(), threads):
        pairs += count
        yield text
    if pairs > seen.pairs:
        warn(
            f"WARNING: original #nonzeros {seen.pairs}\n       > new      #nonzeros {pairs}\n"
            "If feature values are non-negative and sparse, use -l 0 rather than the default -l -1"
        )
