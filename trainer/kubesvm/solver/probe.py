"""Time ranks that have no rounds to show, to find the shares that they should start with."""

from time import perf_counter, thread_time

import numpy as np

from kubesvm.arrays import Matrix, Vector
from kubesvm.backends.layout import arrange
from kubesvm.backends.profile import Profile
from kubesvm.backends.samples import Rows, every_row
from kubesvm.backends.variables import Variables
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import COPIES, usable_bytes, usable_threads
from kubesvm.parallel.links import Links, measure_links
from kubesvm.parallel.shard import bytes_of
from kubesvm.parallel.shares import Load
from kubesvm.solver.engine import Engine
from kubesvm.solver.policy import Policy, choose_policy
from kubesvm.solver.settings import Settings
from kubesvm.telemetry.record import Telemetry

PROBE_ROWS = 192
MARGIN = 0.1
"""What several ranks must be expected to gain over one, since a probe is rough."""
_CYCLES_A_SWEEP, _SECONDS = 8e6, 0.03
_SHARED_CORE = 0.7  # of the time, below which a rank is taken to share its core
_ROUND_SECONDS = 0.001  # the leader's selection and inner solve
_NO_CORE = 100  # times slower, so that such a rank gets rows only for the sake of its memory
_UNKNOWN_ROWS = 10**6


def first_shares(
    some: Matrix, rows: float | None, kernel: Kernel, settings: Settings, comm: Communicator
) -> Vector:
    """Divide a data set of about `rows`. All ranks pass the same few samples, and get the same shares."""
    shares = np.full(comm.size, 1 / comm.size)
    if settings.shares == "equal" or comm.size == 1 or some.shape[0] == 0:
        return shares
    samples, _ = arrange(some, kernel, Communicator())
    profile, links = Profile.of(samples, comm), measure_links(comm)
    row_bytes = max(profile.row_bytes, bytes_of(some) / some.shape[0])
    limit = usable_bytes(comm) / (COPIES * (row_bytes + 100))
    with Engine(kernel, profile, settings.threads or usable_threads(comm)) as engine:
        policy = choose_policy(settings, profile, 0, 1)
        load = estimate_load(
            engine, every_row(samples), max(1, rows or _UNKNOWN_ROWS), limit, policy, comm, links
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
    if not comm.has_core:  # it would only take another's time
        comm.stack(np.zeros(1))
        return 0.0, 0.0
    width = _CYCLES_A_SWEEP * engine.threads / (PROBE_ROWS * engine.profile.entry_cycles)
    ids = np.arange(max(PROBE_ROWS, int(width)))
    zeros, columns = np.zeros(len(ids)), some[ids % len(some)]
    backend = engine.start(
        Variables.of(Dual(zeros, zeros, zeros), columns, ids, 1), False, len(ids), 0, Telemetry()
    )
    sweep = columns[:PROBE_ROWS], ids[:PROBE_ROWS], np.ones(PROBE_ROWS), np.zeros(PROBE_ROWS, bool)
    backend.update(*sweep)  # which may have to compile
    comm.stack(np.zeros(1))
    marks, cpu = [perf_counter()], thread_time()
    while len(marks) < 4 or marks[-1] < marks[0] + _SECONDS:
        backend.update(*sweep)
        marks.append(perf_counter())
    times, cpu = np.diff(marks), thread_time() - cpu
    if cpu > _SHARED_CORE * times.sum():
        return float(np.median(times)) / (PROBE_ROWS * len(ids)), 0.0
    return float(times.mean()) / (PROBE_ROWS * len(ids)), float(times.max() - cpu / len(times))
