"""Time ranks that have no rounds to show, to find the shares that they should start with."""

from time import perf_counter, thread_time

import numpy as np

from kubesvm.arrays import Matrix, Vector
from kubesvm.backends.base import PADDING
from kubesvm.backends.devices import choose_device
from kubesvm.backends.layout import arrange
from kubesvm.backends.profile import Profile
from kubesvm.backends.samples import Rows, every_row
from kubesvm.backends.variables import Variables
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import COPIES, usable_bytes, usable_threads
from kubesvm.parallel.links import Links, first_links
from kubesvm.parallel.shard import bytes_of
from kubesvm.parallel.shares import Load
from kubesvm.solver.budget import Budget
from kubesvm.solver.engine import Engine
from kubesvm.solver.policy import Policy, choose_policy
from kubesvm.solver.settings import Settings
from kubesvm.telemetry.record import Telemetry

PROBE_ROWS, _FEWEST_ROWS = 192, 6
MARGIN = 0.1
"""What several ranks must be expected to gain over one, since a probe is rough."""
_CYCLES_A_SWEEP, _SECONDS = 8e6, 0.03
_SHARED_CORE = 0.7  # of the time, below which a rank is taken to share its core
_ROUND_SECONDS = 0.001  # the leader's selection and inner solve
_NO_CORE = 100  # times slower, so that such a rank gets rows only for the sake of its memory
_UNKNOWN_ROWS = 10**6


def first_shares(some: Matrix, rows: float | None, settings: Settings, comm: Communicator) -> Vector:
    """Divide a data set of about `rows`. All ranks pass the same few samples, and get the same shares."""
    shares = np.full(comm.size, 1 / comm.size)
    if settings.shares == "equal" or comm.size == 1 or some.shape[0] == 0:
        return shares
    # The job's own kernel could overflow on samples that are yet to be scaled, and would be no faster.
    some, kernel = some / (abs(some).max() or 1), Kernel("rbf", 1 / some.shape[1])
    samples, _ = arrange(some, kernel, Communicator())
    profile, links = Profile.of(samples, comm), first_links(comm)
    row_bytes = max(profile.row_bytes, bytes_of(some) / some.shape[0])
    rows, policy = max(1, rows or _UNKNOWN_ROWS), choose_policy(settings, profile, 0, 1)
    open_device = choose_device(settings.device, comm, samples, 0, rows**2)
    with open_device(settings.threads or usable_threads(comm)) as device:
        limit = min(usable_bytes(comm) / (COPIES * (row_bytes + 100)), device.room(samples))
        load = estimate_load(
            Engine(kernel, profile, device), every_row(samples), rows, limit, policy, comm, links
        )
    shares[:] = load.best(margin=MARGIN).shares
    comm.broadcast(shares)
    return shares


def estimate_load(
    engine: Engine, some: Rows, columns: float, limit: float, policy: Policy, comm: Communicator, links: Links
) -> Load:
    """Predict a round over so many `columns`, like `some`. This rank has memory for `limit` of them."""
    entry, absence, limits = comm.stack(np.array([*_time_sweeps(engine, some, comm), limit])).T
    entry[entry == 0] = _NO_CORE * entry.max()
    size, dear = min(policy.size, columns), policy.profile.dear
    # Most dear rows that move are cached, and a cheap block costs mostly its packing.
    work, block = (
        entry * columns * size * (1 / 8 if dear else 2 / 3),
        entry.min() * size**2 * (1 if dear else 2.5),
    )
    work[1:] += links.seconds(0, size * policy.profile.row_bytes / 16)[1:]  # support vectors go to rank 0
    delay = policy.message_seconds(links) + 1.5 * absence
    if dear:
        delay += np.minimum(block, links.seconds(1, 4 * size**2))
    serial = _ROUND_SECONDS + (0 if dear else block)
    hidden = block * policy.defers(columns / comm.size)
    return Load(work, serial / work.min(), hidden / work.min(), delay, limits / columns)


def _time_sweeps(engine: Engine, some: Rows, comm: Communicator) -> tuple[float, float]:
    """Return the seconds that a kernel value takes, and how long this rank is off its core at a time."""
    if not comm.has_core and engine.device.name == "cpu":  # it would only take another's time
        comm.stack(np.zeros(1))
        return 0.0, 0.0
    entries = _CYCLES_A_SWEEP * engine.device.cores / engine.profile.entry_cycles
    rows = int(np.clip(entries / PADDING, _FEWEST_ROWS, PROBE_ROWS))
    ids = np.arange(max(PADDING, rows, int(entries / rows)))
    zeros, columns = np.zeros(len(ids)), some[ids % len(some)]
    backend = engine.start(
        Variables.of(Dual(zeros, zeros, zeros), columns, ids, 1), False, len(ids), Budget(), Telemetry()
    )
    sweep = columns[:rows], ids[:rows], np.ones(rows), np.zeros(rows, bool)
    backend.update(*sweep)  # which may have to compile
    comm.stack(np.zeros(1))
    marks, cpu = [perf_counter()], thread_time()
    while len(marks) < 4 or marks[-1] < marks[0] + _SECONDS:
        backend.update(*sweep)
        marks.append(perf_counter())
    times, cpu = np.diff(marks), thread_time() - cpu
    if cpu > _SHARED_CORE * times.sum():
        return float(np.median(times)) / (rows * len(ids)), 0.0
    return float(times.mean()) / (rows * len(ids)), float(times.max() - cpu / len(times))
