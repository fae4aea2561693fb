"""Locate a simulated EEG dipole from scalp potentials, with a committee of trees.

As in E. A. Popova's method, the rows are candidate dipoles, and the features their six parameters. A row's
class says whether its potentials are close to the measured ones. The zone that the committee votes for is
where the source lies.
"""

import numpy as np

from kubesvm import TreeCommittee

BRAIN = 0.8
"""Its radius, in a head of radius 1."""


def electrodes(count=64):
    """Spread them evenly over the upper three quarters of the scalp."""
    heights, turns = np.linspace(1, -0.5, count), np.arange(count) * np.pi * (3 - 5**0.5)
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights])


def potentials(dipoles, sites):
    """Return the potentials on a uniform conducting sphere, less their mean, for rows of place and moment."""
    rays = sites - dipoles[:, None, :3]
    lengths = np.linalg.norm(rays, axis=2, keepdims=True)
    along = (rays * sites).sum(axis=2, keepdims=True)
    fields = 2 * rays / lengths**3 + (sites * lengths + rays) / (lengths * (lengths + along))
    values = (fields * dipoles[:, None, 3:]).sum(axis=2) / (4 * np.pi)
    return values - values.mean(axis=1, keepdims=True)


def candidates(low, high, count, rng):
    """Draw dipoles from a box of parameters, and keep those in the brain."""
    dipoles = rng.uniform(low, high, (count, 6))
    return dipoles[np.linalg.norm(dipoles[:, :3], axis=1) < BRAIN]


def locate(measured, sites, rng, rows=20_000, trees=100, passes=5):
    """Return the source's parameters. Each pass looks more closely at the zone that the last one found."""
    high = np.array([BRAIN] * 3 + [1.0] * 3)
    low = -high
    for _ in range(passes):
        tried = candidates(low, high, rows, rng)
        errors = np.linalg.norm(potentials(tried, sites) - measured, axis=1)
        committee = TreeCommittee(trees, class_weight="balanced").fit(
            tried, errors < np.quantile(errors, 0.02)
        )
        # Asking the committee needs no potentials, so it can be asked about many more.
        asked = candidates(low, high, 5 * rows, rng)
        zone = asked[committee.predict(asked)]
        low, high = zone.min(axis=0), zone.max(axis=0)
    return zone.mean(axis=0)


def simulate(seed=0, **sizes):
    """Return a source, and what is found from its potentials with 5% of noise."""
    rng, sites = np.random.default_rng(seed), electrodes()
    source = candidates(-0.7, 0.7, 100, rng)[0]
    clean = potentials(source[None], sites)[0]
    return source, locate(clean + rng.normal(0, 0.05 * clean.std(), len(sites)), sites, rng, **sizes)


if __name__ == "__main__":
    source, found = simulate()
    print(f"Source at {source[:3].round(3)}, with moment {source[3:].round(3)}")
    print(f"Found at  {found[:3].round(3)}, with moment {found[3:].round(3)}")
    print(f"That is {90 * np.linalg.norm(found[:3] - source[:3]):.1f} mm off in a head of radius 90 mm")
