"""Settling whether a training column holds numbers or words, and which words."""

import re
from collections import Counter
from math import isnan

import numpy as np
import pyarrow as pa

from kubesvm.arrays import Array, Indices
from kubesvm.data import cells
from kubesvm.data.coding import FEATURE_ADVICE, code_words, label_words
from kubesvm.data.frame import Frame, quoted
from kubesvm.data.labels import TRUTHS
from kubesvm.errors import InputError

MAX_WORDS = 10_000
_FEW_WORDS = 10
_is_number = re.compile(cells.NUMBER_LIKE).match


class Vocabulary:
    """The first frame with a value in the column settles it: text holds numbers if half of it looks so."""

    def __init__(self, is_label: bool = False, advice: str = FEATURE_ADVICE) -> None:
        self._is_label = is_label
        self._advice = advice
        self.has_words: bool | None = None
        self.codes: dict[str, int] = {}
        """In the order in which the words came."""
        self.counts: Counter[str] = Counter()
        self._stray: InputError | None = None
        """The fault of the first word, should the column prove to be mostly numbers."""

    def code(self, frame: Frame, name: str) -> Array:
        if self.has_words is None:
            self.has_words = self._holds_words(frame, name)
            if self.has_words is None:
                return np.full(len(frame), np.nan)
        if not self.has_words:
            return cells.numbers(frame, name, self._advice)
        found, which = (label_words if self._is_label else cells.words)(frame, name)
        values = code_words(found, which, lambda word: self.codes.setdefault(word, len(self.codes)))
        if len(self.codes) > MAX_WORDS:
            raise self._too_many(frame.file, name, f"more than the limit of {MAX_WORDS:,} different words")
        self.counts.update(_count(found, which))
        if not self._stray and not _is_categorical(frame[name]):
            for at in [at for at, word in enumerate(found) if word in self.codes and not _is_number(word)][
                :1
            ]:
                cause = f"{quoted(found[at])} is not a number; {self._advice}"
                self._stray = frame.fault(int(np.argmax(which == at)), name, cause)
        return values

    def check(self, file: str, name: str) -> None:
        """Judge the words of the whole data."""
        total, distinct = self.counts.total(), len(self.counts)
        if self._stray and _mostly_numbers(self.counts):
            raise self._stray
        if not self._is_label and (distinct > _FEW_WORDS + total / 2 or distinct == total >= _FEW_WORDS):
            raise self._too_many(file, name, f"{distinct:,} different words in {total:,} rows")
        spellings: dict[str, str] = {}
        for word in self.counts if self._is_label else ():
            if len(word) > 1 and (other := spellings.setdefault(word.lower(), word)) != word:
                raise InputError(f"{file}: column {name!r} has both {other!r} and {word!r}; spell them alike")

    def sorted(self) -> tuple[tuple[str, ...], Indices]:
        """Return the words in order, and each code's place among them."""
        words = sorted(self.codes)
        return tuple(words), np.argsort([self.codes[word] for word in words])

    def commonest(self) -> str:
        return min(self.counts, key=lambda word: (-self.counts[word], word))

    def _holds_words(self, frame: Frame, name: str) -> bool | None:
        plain = None if self._is_label else frame.numbers.get(name)
        if plain is not None and not (isnan(plain[0]) and np.isnan(plain).all()):
            return False
        column = frame[name]
        if isinstance(column, pa.Array) and column.null_count == len(column):
            return None
        if not cells.is_text(column):
            kind = column.dtype.name if isinstance(column, np.ndarray) else str(column.type)
            return self._is_label and kind == "bool"
        if _is_categorical(column):
            return True
        if (numbers := cells.plain_numbers(column)) is not None and not np.isnan(numbers).all():
            return False
        if not (counts := _count(*cells.words(frame, name))):
            return None
        truths = all(word.lower() in TRUTHS for word in counts)
        return (self._is_label and truths) or not _mostly_numbers(counts)

    def _too_many(self, file: str, name: str, amount: str) -> InputError:
        advice = "name another label column" if self._is_label else "ignore it"
        return InputError(f"{file}: column {name!r} has {amount}, like an id or free text; {advice}")


def _count(found: list[str], which: Indices) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, count in zip(found, np.bincount(which).tolist(), strict=True):
        if word not in cells.MISSING:
            counts[word] += count
    return counts


def _is_categorical(column: object) -> bool:
    """Whoever wrote such a column has said that its text is categories, even if they look like numbers."""
    return isinstance(column, pa.DictionaryArray)


def _mostly_numbers(counts: Counter[str]) -> bool:
    numbers = sum(count for word, count in counts.items() if _is_number(word))
    others = sum(count for word, count in counts.items() if word.lower() not in cells.NO_NUMBER) - numbers
    return numbers >= max(others, 1)
