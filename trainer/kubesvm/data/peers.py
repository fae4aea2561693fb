"""What the readers of one data set know of each other."""

from kubesvm.arrays import Array


class Peers:
    """A reader that is alone. `job.conference` overrides this for several."""

    rank = 0

    def gather(self, *parts: Array) -> list[list[Array]]:
        """Return, for each of the 1-D `parts`, what every reader passed in its place, in rank order."""
        return [[part] for part in parts]


ALONE = Peers()
