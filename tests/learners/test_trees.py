"""The committee of trees: against C4.5's rule written plainly, scikit-learn's forest, and real ranks."""

import io
import runpy
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import entropy
from sklearn.ensemble import RandomForestClassifier

from benchmarks.trees import CASES
from kubesvm import TreeCommittee
from kubesvm.errors import InputError
from kubesvm.learners.trees import fitting, group
from kubesvm.model.forest import LEAF
from kubesvm.model.npz import read_npz, write_npz
from kubesvm.model.task import Task, Trees
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.checkpointing import Paused
from kubesvm.solver.ledger import Keeping, Ledger
from tests.learners.training import RBF, data, truth_of, values, workshop_of
from tests.solver.ranks import on_ranks

TASK = Task("tree-committee")


def grown(X, y, trees, weights=None, **others):
    task = replace(TASK, trees=trees)
    return fitting.fit(task, RBF, truth_of(task, y, weights), workshop_of(X, **others))


def stored(model):
    write_npz(model, stream := io.BytesIO())
    return stream.getvalue()


def thinned(rows, features, share, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 6, (rows, features)) * (rng.random((rows, features)) < share)
    return X.astype(float), np.argsort(np.argsort(X @ rng.normal(size=features))) * classes // rows


def offers(X, y, weights, leaf):
    """Yield each feature's gain, and the ratio of each of its best cuts."""
    for column in X.T:
        cuts = []
        for value in np.unique(column)[:-1]:
            sides = [np.bincount(y[own], weights[own]) for own in (column <= value, column > value)]
            shares = np.array([side.sum() for side in sides]) / weights.sum()
            gain = entropy(np.bincount(y, weights)) - shares @ [entropy(side) for side in sides]
            if leaf <= (column <= value).sum() <= len(y) - leaf:
                cuts.append((gain, gain / entropy(shares), column <= value))
        if cuts:
            most = max(gain for gain, _, _ in cuts)
            yield most, [(ratio, first) for gain, ratio, first in cuts if gain > most - 1e-4]


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([2, 4]), st.integers(1, 3), st.booleans(), st.booleans())
def test_each_split_has_the_best_ratio_of_those_with_average_gain(seed, classes, leaf, weighted, binary):
    X, y = thinned(36, 4, 0.7, classes, seed)
    X, weights = X > 0 if binary else X, np.random.default_rng(seed).uniform(0.1, 3, 36) ** weighted
    forest = grown(1.0 * X, y, Trees(1, 3, leaf, 4, False), weights).model.forest
    nodes = [(0, 0, np.arange(36))]
    for node, depth, own in nodes:
        found = list(offers(X[own], y[own], weights[own], leaf))
        if depth == 3 or not found or len(set(y[own])) == 1:
            assert forest.features[node] == LEAF
            assert forest.targets[node] == np.bincount(y[own], weights[own]).argmax()
            continue
        first, mean = X[own, forest.features[node]] <= forest.thresholds[node], np.mean([x for x, _ in found])
        ratios = [
            x for gain, cuts in found if gain > mean - 1e-4 for x, side in cuts if (side == first).all()
        ]
        rivals = [min(x for x, _ in cuts) for gain, cuts in found if gain > mean + 1e-4]
        assert max(ratios) > max(rivals, default=0) - 1e-3
        nodes += [(forest.targets[node] + k, depth + 1, own[side]) for k, side in enumerate([first, ~first])]


def votes(forest, X, classes):
    counts = np.zeros((len(X), classes))
    for start in forest.bounds[:-1]:
        for row, x in enumerate(X):
            node = start
            while (feature := forest.features[node]) != LEAF:
                node = start + forest.targets[node] + (x[feature] > forest.thresholds[node])
            counts[row, forest.targets[node]] += 1
    return counts / len(forest)


@pytest.mark.parametrize(("features", "share", "leaf"), [(6, 0.6, 1), (400, 0.02, 1), (400, 0.02, 3)])
def test_layouts_and_threads_give_the_same_trees_and_votes(features, share, leaf):
    (X, y), trees = thinned(600, features, share), Trees(5, leaf_size=leaf)
    model = grown(X, y, trees, threads=1).model
    assert stored(grown(sparse.csr_array(X), y, trees, threads=3).model) == stored(model)
    assert stored(grown(X, y, trees, seed=1).model) != stored(model)
    new = thinned(80, features, share, seed=1)[0]
    assert_array_equal(values(model, new), expected := votes(model.forest, new, 3))
    for cost in 0, 10**6:  # which picks each way of predicting sparse rows
        with patch("kubesvm.learners.trees.voting._STEP_COST", cost):
            assert_array_equal(values(model, sparse.csr_array(new)), expected)
    assert_array_equal(values(model, new[:, :3]), votes(model.forest, new * (np.arange(features) < 3), 3))


@pytest.mark.parametrize("name", ["letter", "shuttle"])
def test_it_is_as_accurate_as_a_random_forest(name, shared):
    X, y, test, truth = CASES[name][0]()
    theirs = RandomForestClassifier(random_state=0).fit(X, y).score(test, truth)
    assert TreeCommittee().fit(X, y).score(test, truth) > theirs - 0.005


def test_a_rare_class_in_a_narrow_range_has_bins_of_its_own():
    X = np.arange(40_000.0)[:, None]
    y = (X[:, 0] >= 20_030) & (X[:, 0] < 20_050)
    assert (TreeCommittee(9).fit(X, y).predict(X) != y).sum() <= 4


def test_extreme_values_constant_features_and_huge_widths():
    X = np.array([[-1.7e308], [-5e-324], [0], [5e-324], [1], [1 + 2e-16], [1.7e308]])
    with np.errstate(all="ignore"):
        assert TreeCommittee(1, bootstrap=False).fit(X, np.arange(7)).predict(X).tolist() == [*range(7)]
    for X in np.ones((9, 2)), sparse.csr_array((9, 2)):
        assert TreeCommittee().fit(X, [0, 0] + [1] * 7).predict(X).all()
    X, y = sparse.csr_array((np.ones(40), np.arange(40) * 5 * 10**7, np.arange(41))), np.arange(40) % 2
    assert TreeCommittee(3, bootstrap=False).fit(X, y).score(X, y) == 1


def test_weights_count_at_any_scale_and_zero_leaves_a_row_out():
    X, y = data(TASK, 200, 2)
    weights, plain = np.random.default_rng(0).random(200) * (np.arange(200) < 150), Trees(3, bootstrap=False)
    model = stored(grown(X[:150], y[:150], plain, weights[:150]).model)
    assert [stored(grown(X, y, plain, scale * weights).model) for scale in (1, 2.0**900)] == [model] * 2
    shallow = partial(TreeCommittee, 20, max_depth=2)
    assert (
        shallow(class_weight={1: 30}).fit(X, y).predict(X).mean()
        > shallow().fit(X, y).predict(X).mean() + 0.1
    )
    with pytest.raises(InputError, match="zero weight"):
        grown(X, y, plain, 0 * weights)


def test_a_model_is_stored_as_version_3_and_checked():
    X, y = data(TASK, 60)
    model = grown(X, y, Trees(3)).model
    assert b'"version":3' in stored(model).replace(b"\0", b"")
    assert_array_equal(values(read_npz(io.BytesIO(stored(model)), "m"), X), values(model, X))
    size, leaf = model.forest.bounds[1], model.forest.features.argmin()
    damage = [("features", 0, 5), ("features", 0, -2), ("targets", 0, 0), ("targets", 0, size - 1)]
    for name, place, value in *damage, ("targets", leaf, 3), ("bounds", 1, 0), ("thresholds", 0, np.nan):
        array = getattr(model.forest, name).copy()
        array[place] = value
        with pytest.raises(InputError, match=f"forest_{name} is"):
            read_npz(io.BytesIO(stored(replace(model, forest=replace(model.forest, **{name: array})))), "m")
    with pytest.raises(InputError, match="lacks its forest"):
        read_npz(io.BytesIO(stored(replace(model, forest=None))), "m")


def on_some_ranks(members, cramped, layout, comm):
    """Return the model's bytes, the nodes that were split by summing, and the times that groups divided."""
    X, y = (
        data(TASK, 1200, 4)
        if layout == "dense"
        else thinned(*{"sparse": (300, 200, 0.02), "hollow": (300, 30, 0.1), "tiny": (2, 1, 1)}[layout], 2)
    )
    X, weights = sparse.csr_array(X) if layout == "sparse" else X, 1 + np.arange(len(y)) % 7 / 3
    with (
        patch("kubesvm.learners.trees.committee.usable_bytes", return_value=1) if cramped else nullcontext(),
        patch.object(group, "split_together", wraps=group.split_together) as summed,
        patch.object(group, "_regrouped", wraps=group._regrouped) as divided,
        patch.object(group, "_UNEVEN", 0) if cramped == "never dividing" else nullcontext(),
        patch.object(group, "_FEW_BYTES", 0) if cramped == "never dividing" else nullcontext(),
    ):
        trees = Trees(members, 3 if cramped == "never dividing" else None, 1 + members % 2)
        return stored(grown(X, y, trees, weights, comm=comm).model), summed.call_count, divided.call_count


def resumed(cramped, comm):
    """Return the trees that the first run saved, the final model, and the trees of a run with no time."""
    (X, y), first, saved = data(TASK, 40), Ledger(), []
    keeping = Keeping(lambda x: saved.append(dict(x.done)), stop_wanted=lambda: bool(first), ledger=first)
    with patch("kubesvm.learners.trees.committee.usable_bytes", return_value=1) if cramped else nullcontext():
        with pytest.raises(Paused):
            grown(X, y, Trees(4 if cramped else 40), comm=comm, keeping=keeping, threads=1)
        ledger = Ledger(dict(saved[-1]) if saved else {})
        kept = len(ledger.done)
        model = grown(X, y, Trees(4), comm=comm, keeping=Keeping(ledger=ledger)).model
        hurried = grown(X, y, Trees(4), comm=comm, time_limit=1e-9)
    return kept, stored(model), (hurried.rounds, hurried.ending)


WORLDS = [
    (7, False, "dense"),
    (4, False, "sparse"),
    (2, False, "dense"),
    (1, False, "sparse"),
    (2, True, "tiny"),
]
WORLDS += [(members, "never dividing", layout) for members, layout in [(1, "dense"), (2, "sparse")]]
WORLDS += [(2, True, "dense"), (1, True, "sparse"), (3, False, "hollow")]


@pytest.fixture(scope="module")
def three_ranks(tmp_path_factory):
    calls = [partial(on_some_ranks, *world) for world in WORLDS] + [
        partial(resumed, x) for x in (False, True)
    ]
    return on_ranks(3, calls, tmp_path_factory.mktemp("trees"))


@pytest.mark.parametrize("world", WORLDS, ids=str)
def test_three_ranks_build_the_trees_that_one_does(world, three_ranks):
    (models, summed, divided), (members, cramped, layout) = (
        zip(*three_ranks[WORLDS.index(world)], strict=True),
        world,
    )
    assert set(models) == {on_some_ranks(*world, Communicator())[0]}
    assert bool(summed[0]) == bool(cramped or members < 3)
    if layout != "tiny":
        assert bool(divided[0]) == bool(summed[0] and cramped != "never dividing")


@pytest.mark.parametrize("cramped", [False, True])
def test_a_stop_keeps_finished_trees_and_a_time_limit_leaves_one(cramped, three_ranks):
    kept, models, hurried = zip(*three_ranks[len(WORLDS) + cramped], strict=True)
    assert kept[0] > 0
    assert set(models) == {stored(grown(*data(TASK, 40), Trees(4)).model)}
    assert set(hurried) == {(1, "time-limit")}


def test_the_trees_of_a_ledger_are_not_grown_again():
    stump = Keeping(ledger=Ledger({"fit/1": np.array([LEAF, 2.0])}))
    assert np.diff(grown(*data(TASK, 90), Trees(3), keeping=stump).model.forest.bounds)[1] == 1


def test_the_example_locates_a_dipole():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/dipole.py"))
    source, found = example["simulate"](rows=4000, trees=20)
    assert np.linalg.norm(found[:3] - source[:3]) < 0.08
    # At the centre of a sphere, the potential is three times what it would be with no boundary.
    sites = example["electrodes"]()
    expected = 3 * (sites[:, 2] - sites[:, 2].mean()) / (4 * np.pi)
    assert_allclose(example["potentials"](np.eye(6)[5:], sites)[0], expected)
