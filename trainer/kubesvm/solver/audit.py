"""Measure, and mend, the rounding error in a back end's gradient."""

import math

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.backends.precision import UNSEEN, probes
from kubesvm.parallel.route import Route
from kubesvm.solver.level import Level
from kubesvm.solver.working_set import Margins

ROWS_A_MESSAGE = 4096


class Audit:
    def __init__(self, level: Level, seed: int) -> None:
        self._level, self._comm, self._rng = level, level.comm, np.random.default_rng(seed)
        self._refined: Indices | None = None  # places in the whole data set, which outlast a move
        self._error_before = 0.0

    @property
    def refined(self) -> bool:
        return self._refined is not None

    def error(self, last: Margins) -> float:
        """Estimate the largest error that matters, by computing a few entries again in float64.

        Free variables are probed as well as the rest: each has its own large term, and they decide the gap.
        """
        variables = self._level.backend.variables
        norms, free = variables.rows.samples.norms[variables.rows.index], variables.free()
        risks = norms[variables.column[free]] * np.abs(variables.beta[free])
        checked = [variables.column[free[probes(risks, self._rng)]]]
        if self._refined is None:
            checked.append(probes(norms, self._rng))
        else:  # the rest keep their error, so each that has since come near is checked
            near = self._near(last, self._error_before)
            checked.append(near[~np.isin(variables.ids[near], self._refined)])
        columns = np.unique(np.concatenate(checked))
        worst = np.abs(variables.sums[columns] - self._exact(columns)).max(initial=0)
        return UNSEEN * float(self._comm.stack(np.array([worst])).max())

    def refine(self, last: Margins, error: float) -> None:
        """Put right the gradient of every variable near enough to violating for `error` to hide it.

        That of the support vectors is put right too, since the objective is made from it.
        """
        variables, near = self._level.backend.variables, self._near(last, 4 * (last.gap + error))
        near = np.union1d(near, variables.column[variables.beta != 0])
        self._refined, self._error_before = variables.ids[near], error
        variables.sums[near] = self._exact(near)

    def _near(self, last: Margins, margin: float) -> Indices:
        variables = self._level.backend.variables
        return np.unique(
            variables.column[self._level.backend.gradient.live(last.greatest + margin, last.least - margin)]
        )

    def _exact(self, columns: Indices) -> Vector:
        """Return Kβ at this rank's `columns`. Each rank adds its own support vectors' part for all ranks."""
        variables, comm = self._level.backend.variables, self._comm
        support, weights = variables.by_column(variables.beta)
        messages = max(1, math.ceil(Route.to_all(comm, len(columns)).received.sum() / ROWS_A_MESSAGE))
        own = []
        for part in np.array_split(columns, messages):
            route = Route.to_all(comm, len(part))
            samples = variables.rows[part].carry(route)
            sums = self._level.backend.expand(variables.rows[support], weights, samples, exact=True)
            own.append(comm.total(sums)[route.sources == comm.rank])
        return np.concatenate(own)
