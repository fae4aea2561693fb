"""The options of `train` and `tune`. Each is a field, so that the two commands declare it once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from typer import Argument, Context, Option

from kubesvm.cli.options import Device, Quiet, Ranks, Threads
from kubesvm.data.schema import Format, Impute, Scale
from kubesvm.model.task import BuiltIn, Loss, Metric, Multiclass
from kubesvm.solver.settings import Algorithm, Chunks, Projection, Settings, Shares

_DATA = "Training data: LIBSVM text, CSV, TSV, Parquet or NumPy, as a file, folder, glob or URL."
_MODEL = (
    "A name ending in .npz gets our format, and any other LIBSVM's. "
    "[default: DATA.model here, or DATA.npz with a table, scaling, ranking, trees or --multiclass rest]"
)
_TASKS = (
    "0 or c-svc, 1 or nu-svc, 2 or one-class, 3 or epsilon-svr, 4 or nu-svr; "
    "ranking, "
    "transductive, structured, tree-committee."
)
_KERNELS = (
    "0 or linear, 1 or polynomial, 2 or rbf, 3 or sigmoid, 4 or precomputed. "
    "[default: rbf, or linear with --algorithm linear or -s structured]"
)
_FOLDS = "Cross-validate on so many folds. With this, train prints the score and writes no model."


def _number(short: str, long: str, help: str) -> Any:
    return Option(short, long, metavar="NUMBER", help=help)


def _column(flag: str, help: str) -> Any:
    return Option(flag, metavar="COLUMN", help=help)


def _share(kind: str, of: str) -> Any:
    text = f"The share of a chunk's {of} that it passes on. [default: {getattr(Chunks, kind):g}]"
    return Option(f"--pass-{kind}", metavar="SHARE", help=text)


def _powers(name: str, of: str) -> Any:
    return Option(
        f"--{name}", f"-{name}", metavar="FIRST,LAST,STEP", help=f"Try these powers of 2 as {of}, as grid.py."
    )


@dataclass(frozen=True)
class TrainFlags:
    """The model's numbers are text, since `tune` takes lists of them."""

    data: Annotated[str, Argument(metavar="DATA", help=_DATA)]
    model: Annotated[str | None, Argument(metavar="MODEL", help=_MODEL)] = None
    task: Annotated[str, Option("-s", "--type", metavar="TYPE", help=_TASKS)] = "c-svc"
    kernel: Annotated[str | None, Option("-t", "--kernel", metavar="TYPE", help=_KERNELS)] = None
    degree: Annotated[str | None, _number("-d", "--degree", "The polynomial's degree. [default: 3]")] = None
    gamma: Annotated[str | None, _number("-g", "--gamma", "The kernel's scale. [default: 1/features]")] = None
    coef0: Annotated[
        str | None, _number("-r", "--coef0", "The polynomial or sigmoid kernel's constant. [default: 0]")
    ] = None
    c: Annotated[str | None, _number("-c", "--cost", "C, the cost of a margin violation. [default: 1]")] = (
        None
    )
    nu: Annotated[str | None, _number("-n", "--nu", "For nu-svc, nu-svr and one-class. [default: 0.5]")] = (
        None
    )
    epsilon: Annotated[
        str | None, _number("-p", "--epsilon", "The error that costs nothing in epsilon-svr. [default: 0.1]")
    ] = None
    loss: Annotated[Loss, Option(help="What a sample costs, with linear, sgd or ranking.")] = "hinge"
    weights: Annotated[
        list[str] | None,
        Option("--weight", metavar="LABEL=W", help="Multiply C by W for one class. Also written -wLABEL W."),
    ] = None
    balanced: Annotated[bool, Option("--balanced", help="Weigh classes so that all count equally.")] = False
    positive_share: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="Of the unlabelled rows, in transductive. [default: as among the others]"
        ),
    ] = None
    multiclass: Annotated[
        Multiclass, Option(help="A function for each pair of classes, or for each against the rest.")
    ] = "pairs"
    structure: Annotated[
        BuiltIn, Option(help="With -s structured: a class for each row, or tags for the rows of each qid.")
    ] = "multiclass"
    probability: Annotated[
        int, Option("-b", "--probability", min=0, max=1, metavar="0|1", help="Also learn probabilities.")
    ] = 0
    folds: Annotated[int | None, Option("-v", "--folds", metavar="N", help=_FOLDS)] = None
    test: Annotated[str | None, Option(metavar="DATA", help="Labelled data to score the model on.")] = None
    format: Annotated[Format, Option(help="The data's format. auto goes by the suffix.")] = "auto"
    label: Annotated[
        str | None, _column("--label", "A table's labels. [default: label, target, class or y]")
    ] = None
    weight: Annotated[str | None, _column("--weight-column", "A table's sample weights.")] = None
    group: Annotated[
        str | None, _column("--group", "Rows that agree in it, or in qid, are one query, or in one fold.")
    ] = None
    ignore: Annotated[list[str] | None, _column("--ignore", "Not a feature. Give one for each.")] = None
    impute: Annotated[Impute, Option(help="What fills a table's missing values.")] = "none"
    scale: Annotated[Scale, Option(help="Scale each feature. Needs an .npz model.")] = "none"
    tolerance: Annotated[float, Option("-e", "--tolerance", help="The stopping tolerance.")] = (
        Settings.tolerance
    )
    cache_mb: Annotated[
        float | None,
        Option("-m", "--cache-mb", help="Kernel cache of each rank, in MiB. [default: automatic]"),
    ] = None
    shrinking: Annotated[
        int, Option("-h", "--shrinking", min=0, max=1, metavar="0|1", help="Set settled variables aside.")
    ] = 1
    algorithm: Annotated[Algorithm, Option(help="The method of training.")] = Settings.algorithm
    projection: Annotated[Projection, Option(help="The step rule of pgpdt.")] = Settings.projection
    working_set: Annotated[
        int | None, Option(help="Variables optimised in a round. [default: automatic]")
    ] = None
    entering: Annotated[int | None, Option(help="New variables in a round. [default: automatic]")] = None
    chunks_size: Annotated[
        int | None, Option("--chunk-size", help="Rows in a chunk. [default: automatic]")
    ] = None
    chunks_single_pass: Annotated[
        bool | None, Option("--single-pass", help="Feed no violators back. The model is approximate.")
    ] = None
    chunks_free: Annotated[float | None, _share("free", "support vectors on the margin")] = None
    chunks_bounded: Annotated[float | None, _share("bounded", "support vectors at their bound")] = None
    chunks_violators: Annotated[float | None, _share("violators", "violators of optimality")] = None
    chunks_correct: Annotated[float | None, _share("correct", "samples beyond the margin")] = None
    chunks_reduce_to: Annotated[
        int | None, Option("--pass-at-most", help="Reduce the support vectors that a chunk passes on.")
    ] = None
    sgd_epochs: Annotated[
        int | None, Option("--epochs", help="Passes of sgd. [default: until the cost stops falling]")
    ] = None
    sgd_batch_size: Annotated[
        int | None, Option("--batch-size", help="Rows in a step of sgd. [default: automatic]")
    ] = None
    sgd_rate: Annotated[
        float | None, Option("--rate", help="c1 in the rate of step t, c1/(t + c2). [default: automatic]")
    ] = None
    sgd_offset: Annotated[
        float | None, Option("--rate-offset", help="c2 in that rate. [default: automatic]")
    ] = None
    sgd_average: Annotated[
        bool | None, Option("--average/--no-average", help="Average the steps of sgd. [default: average]")
    ] = None
    sgd_landmarks: Annotated[
        int | None, Option("--landmarks", help="Rows that stand for the kernel in sgd. [default: 1000]")
    ] = None
    trees_members: Annotated[
        int | None, Option("--trees", help="Members of a tree-committee. [default: 100]")
    ] = None
    trees_max_depth: Annotated[
        int | None, Option("--max-depth", help="Most splits from a root to a leaf. [default: any]")
    ] = None
    trees_leaf_size: Annotated[
        int | None, Option("--leaf-size", help="Fewest rows in a leaf. [default: 1]")
    ] = None
    trees_split_features: Annotated[
        int | None,
        Option("--split-features", help="Features tried for a split. [default: the root of their number]"),
    ] = None
    trees_bootstrap: Annotated[
        bool | None,
        Option("--bootstrap/--no-bootstrap", help="Sample the rows for each tree. [default: bootstrap]"),
    ] = None
    max_rounds: Annotated[int | None, Option(help="Stop after this many rounds.")] = None
    time_limit: Annotated[float | None, Option(help="Stop after this many seconds of training.")] = None
    checkpoint_seconds: Annotated[
        float | None, Option(help="Seconds between checkpoints, or 0 for none. [default: 30]")
    ] = None
    seed: Annotated[int, Option(help="The seed of every random choice.")] = Settings.seed
    shares: Annotated[Shares, Option(help="How rows are divided among ranks.")] = Settings.shares
    threads: Threads = None
    device: Device = "cpu"
    ranks: Ranks = None
    quiet: Quiet = False


@dataclass(frozen=True)
class TuneFlags(TrainFlags):
    log2c: Annotated[str | None, _powers("log2c", "C")] = None
    log2g: Annotated[str | None, _powers("log2g", "gamma")] = None
    metric: Annotated[
        Metric | None, Option(help="What the best is chosen by. [default: accuracy, or in regression mse]")
    ] = None


F = TypeVar("F", bound=TrainFlags)
Names = dict[str, str]
"""The user's word for each field, such as `-c/--cost`."""


def taking(flags: type[F]) -> Callable[[Callable[[F, Names], None]], Callable[..., None]]:
    """Make a command whose parameters, as Typer sees them, are the fields of `flags`."""

    def decorate(work: Callable[[F, Names], None]) -> Callable[..., None]:
        def command(context: Context, **values: Any) -> None:
            work(flags(**values), {str(x.name): "/".join(x.opts) for x in context.command.params})

        own, fields = inspect.signature(command), inspect.signature(flags).parameters.values()
        signature = own.replace(parameters=[own.parameters["context"], *fields])
        command.__name__, command.__doc__, vars(command)["__signature__"] = (
            work.__name__,
            work.__doc__,
            signature,
        )
        return command

    return decorate
