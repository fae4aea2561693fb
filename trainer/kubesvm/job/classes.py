"""The classes of a job's training data, and their weights."""

from dataclasses import replace

import numpy as np

from kubesvm.data.labels import label_of, label_text
from kubesvm.data.schema import Schema
from kubesvm.data.unlabelled import WORD, has_label
from kubesvm.errors import InputError
from kubesvm.job.model_spec import ModelSpec
from kubesvm.learners.questions import UNLABELLED, Truth, check_classes, check_two_classes
from kubesvm.telemetry.display import Display


def classified(truth: Truth, schema: Schema, name: str) -> Truth:
    """Number the classes as LIBSVM does: by first appearance, except that 1 goes before −1."""
    labels, firsts, classes = np.unique(truth.targets, return_index=True, return_inverse=True)
    check_classes([label_text(schema, label) for label in labels[:3]], len(labels), name)
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else np.argsort(firsts)
    names = [label_text(schema, label) for label in labels[order]]
    return Truth(np.argsort(order)[classes].astype(np.float64), truth.weights, labels[order], names)


def partly_classified(truth: Truth, schema: Schema, name: str, display: Display) -> Truth:
    """As `classified`, for transduction."""
    known, mark = has_label(truth.targets, schema), "0" if schema.words is None else repr(WORD)
    check_two_classes([label_text(schema, label) for label in np.unique(truth.targets[known])], name, mark)
    if known.all():
        display.warn(f"{name} has no row with the label {mark}, so this is an ordinary c-svc")
    labelled, targets = (
        classified(Truth(truth.targets[known], truth.weights), schema, name),
        truth.targets.copy(),
    )
    targets[known], targets[~known] = labelled.targets, UNLABELLED
    return replace(labelled, targets=targets)


def weighted(truth: Truth, spec: ModelSpec, schema: Schema, name: str) -> tuple[Truth, dict[float, float]]:
    classes, factors, given = truth.targets.astype(np.int64), np.ones(len(truth.labels)), dict[float, float]()
    if spec.balanced:
        totals = np.bincount(classes, truth.weights)
        np.divide(totals.mean(), totals, out=factors, where=totals > 0)
    for text, weight in spec.class_weights.items():
        if (label := label_of(schema, text)) is None or label not in truth.labels:
            known = ", ".join(truth.names[:5]) + ", ..." * (len(truth.names) > 5)
            raise InputError(f"the label {text} has a weight, but is not in {name}, which has {known}")
        given[label] = given.get(label, 1.0) * weight
    factors *= [given.get(label, 1.0) for label in truth.labels.tolist()]
    return replace(truth, weights=truth.weights * factors[classes]), given
