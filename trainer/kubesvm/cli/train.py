"""`kubesvm train`, with the flags of svm-train, and `kubesvm tune`."""

from kubesvm.cli.flags import Names, TrainFlags, TuneFlags, taking


@taking(TrainFlags)
def train(flags: TrainFlags, names: Names) -> None:
    """Train a model, as svm-train does."""
    _carry_out(flags, names, as_libsvm=True)


@taking(TuneFlags)
def tune(flags: TuneFlags, names: Names) -> None:
    """Find the best settings by cross-validation, and train with them.

    Give -c, -g, -n, -p, -d or -r a list, as in -c 1,4,16. With no list, the grid is the LIBSVM guide's.
    There are 5 folds by default. The scores go to MODEL.tune.csv and MODEL.tune.png.
    """
    _carry_out(flags, names, as_libsvm=False)


def _carry_out(flags: TrainFlags, names: Names, as_libsvm: bool) -> None:
    from kubesvm.cli.planning import plan_of
    from kubesvm.cli.session import train_as_planned

    train_as_planned(lambda warn: plan_of(flags, names, warn), flags.ranks, flags.quiet, as_libsvm=as_libsvm)


def spell_out_weights(arguments: list[str]) -> list[str]:
    """Rewrite svm-train's `-w1 5`, whose label is part of the flag, as `--weight=1=5`."""
    words = iter(arguments)
    return [f"--weight={word[2:]}={next(words, '')}" if word.startswith("-w") else word for word in words]
