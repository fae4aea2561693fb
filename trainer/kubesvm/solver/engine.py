"""Start back ends for one kernel and one data set, on one rank's device."""

from dataclasses import dataclass

from kubesvm.backends.backend import Backend
from kubesvm.backends.base import Device
from kubesvm.backends.precision import Arithmetic, choose_arithmetic
from kubesvm.backends.profile import Profile
from kubesvm.backends.samples import Samples
from kubesvm.backends.variables import Variables
from kubesvm.model.kernel import Kernel
from kubesvm.solver.budget import Budget
from kubesvm.telemetry.record import Telemetry


@dataclass(frozen=True)
class Engine:
    kernel: Kernel
    profile: Profile
    device: Device

    def arithmetic(self, samples: Samples, exact: bool) -> Arithmetic:
        """It is the same on every rank."""
        profile = self.profile
        return choose_arithmetic(
            self.kernel, samples, profile.largest_norm, exact, profile.whole, profile.typical_norm
        )

    def start(
        self, variables: Variables, exact: bool, rows_in_all: int, budget: Budget, telemetry: Telemetry
    ) -> Backend:
        rows, arithmetic = variables.rows, self.arithmetic(variables.rows.samples, exact)
        return Backend(
            variables,
            arithmetic,
            kernel=self.kernel,
            rows_in_all=rows_in_all,
            cache_bytes=self.device.cache_bytes(rows, arithmetic, budget.cache_bytes, budget.cache_limit),
            device=self.device,
            telemetry=telemetry,
        )
