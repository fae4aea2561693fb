"""The one place that names a back end."""

from typing import Self

from kubesvm.backends.base import Backend
from kubesvm.backends.cpu.backend import CpuBackend
from kubesvm.backends.cpu.team import Team
from kubesvm.backends.precision import choose_arithmetic
from kubesvm.backends.profile import Profile
from kubesvm.backends.variables import Variables
from kubesvm.model.kernel import Kernel
from kubesvm.telemetry.record import Telemetry


class Engine:
    """Starts back ends for one kernel and one data set. Leaving its context ends their threads."""

    def __init__(self, kernel: Kernel, profile: Profile, threads: int) -> None:
        self._kernel, self.profile, self.threads, self._team = kernel, profile, threads, Team(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._team.__exit__()

    def start(
        self, variables: Variables, exact: bool, rows_in_all: int, cache_bytes: int, telemetry: Telemetry
    ) -> Backend:
        profile, samples = self.profile, variables.rows.samples
        return CpuBackend(
            variables,
            choose_arithmetic(
                self._kernel, samples, profile.largest_norm, exact, profile.whole, profile.typical_norm
            ),
            kernel=self._kernel,
            rows_in_all=rows_in_all,
            cache_bytes=cache_bytes,
            team=self._team,
            telemetry=telemetry,
        )
