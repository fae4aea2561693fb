"""`kubesvm render` and `kubesvm fetch`, the commands that know what the operator does."""

from typing import Annotated

from typer import Argument, Option

Namespace = Annotated[str | None, Option("--namespace", "-n", metavar="NAME", help="The job's namespace.")]


def render(
    manifest: Annotated[str, Argument(metavar="JOB.yaml", help="A file that holds an SVMTrainingJob.")],
    namespace: Namespace = None,
    image: Annotated[
        str | None, Option("--image", metavar="IMAGE", help="The workers' image. [default: the chart's]")
    ] = None,
    kubeflow: Annotated[
        bool, Option("--kubeflow", help="Choose the launcher as if Kubeflow's MPIJob were installed.")
    ] = False,
) -> None:
    """Print the objects that the operator would make for a job. No cluster is needed."""
    from kubesvm.cli.session import print_failure, print_result
    from kubesvm.job.life import live
    from kubesvm.job.loading import load_manifest
    from kubesvm_operator.render import render

    live(
        lambda _: print_result(render(load_manifest(manifest), namespace, image, kubeflow).rstrip()),
        print_failure,
    )


def fetch(
    job: Annotated[str, Argument(metavar="JOB", help="The name of a job that has succeeded.")],
    namespace: Namespace = None,
    context: Annotated[str | None, Option("--context", metavar="NAME", help="kubectl's context.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="DIR", help="Where to put them. [default: out/JOB]")
    ] = None,
) -> None:
    """Copy a cluster job's model, report and search to this machine, with your kubectl."""
    from kubesvm.cli.session import print_failure, print_result
    from kubesvm.job.life import live
    from kubesvm.job.wording import listed
    from kubesvm.telemetry.display import Lines, printable
    from kubesvm_operator.fetch import Kubectl, fetch

    def work(_: object) -> None:
        chosen = {"namespace": namespace, "context": context}
        kubectl = Kubectl([f"--{name}={value}" for name, value in chosen.items() if value])
        written = fetch(job, kubectl, output or f"out/{job}", Lines())
        print_result(printable(f"Wrote {listed(written)}"))

    live(work, print_failure)
