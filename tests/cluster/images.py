"""Build the project's Dockerfile, and the two images that stand in for public ones, with no registry."""

import shutil
from pathlib import Path

from tests.cluster.sandbox import HOME, Machine, make_folder

REPOSITORY = Path(__file__).parents[2]
IMAGE = "localhost/kubesvm:test"
PAUSE = "localhost/pause:test"
_BASE = "localhost/debian:bookworm"
_TRUSTED = "/etc/ssl/certs/ca-certificates.crt"


def build(sandbox, source):
    """Return an archive of each image that a node needs. Layers are kept from one run to the next."""
    builder = Machine(sandbox, "builder", online=True)
    store = make_folder(HOME / "images")

    def buildah(*arguments):
        storage = ["--root", store, "--runroot", "/run/buildah", "--storage-driver", "overlay"]
        return builder.run("buildah", *storage, *arguments, timeout=1800)

    def build_image(tag, context, *options):
        buildah("build", "--isolation=chroot", "--pull-never", "--tag", tag, *options, context)

    if _BASE not in buildah("images", "--format", "{{.Name}}:{{.Tag}}").split():
        context = builder.write("base/Dockerfile", "FROM scratch\nADD root.tar /\n").parent
        # A package cache may serve an index that is past its date.
        dates = '--aptopt=Acquire::Check-Valid-Until "false"'
        builder.run("mmdebstrap", "--mode=root", "--variant=apt", dates, "bookworm", context / "root.tar")
        build_image(_BASE, context)

    recipe = 'FROM scratch\nCOPY catatonit /\nENTRYPOINT ["/catatonit", "-P"]\n'
    context = builder.write("pause/Dockerfile", recipe).parent
    builder.run("cp", "/usr/bin/catatonit", context)
    build_image(PAUSE, context)

    build_image(
        IMAGE,
        source,
        *("--layers", f"--build-arg=BASE={_BASE}", f"--secret=id=pip-ca,src={_TRUSTED}"),
    )
    buildah("rm", "--all")  # a build that failed leaves its container in this store
    buildah("rmi", "--prune")

    archives = {tag: builder.folder / f"{number}.tar" for number, tag in enumerate((PAUSE, IMAGE))}
    for tag, archive in archives.items():
        buildah("push", "--quiet", tag, f"docker-archive:{archive}:{tag}")
    return list(archives.values())


def copy_repository(target):
    """The namespace's uid may be unable to read the checkout."""
    shutil.copytree(REPOSITORY, target, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache"))
    return target
