"""`python -m benchmarks.cluster`: how quickly the operator acts, on the test cluster."""

import json
import re
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests.cluster.client import eventually
from tests.cluster.setup import cluster
from tests.cluster.tenant import Tenant, manifest, pool

REPEATS, CROWD = 5, 500


@contextmanager
def watching(client, kind, field):
    """Give an iterator over a field of each object as it changes. The watch is open before this returns."""
    command = client.command("kubectl", "get", kind, "--watch", f"--output=jsonpath={{{field}}}{{'\\n'}}")
    with client.machine.spawn(*command, stdout=subprocess.PIPE, text=True) as watch:
        time.sleep(2)
        yield (line.strip() for line in watch.stdout)


def one_job(tenant, workers):
    """Return the seconds from the start of `kubectl apply` until every pod exists, and until success."""
    client = tenant.client
    with (
        watching(client, "pods", ".metadata.name") as pods,
        watching(client, "svmjob", ".status.phase") as phases,
    ):
        started, names = time.monotonic(), set()
        client.apply(manifest(workers=[pool("a", replicas=workers)]))
        while len(names) < workers:
            names.add(next(pods))
        created = time.monotonic() - started
        assert next(phase for phase in phases if phase in ("Succeeded", "Failed")) == "Succeeded"
        succeeded = time.monotonic() - started
    client.kubectl("delete", "svmjob/job")
    eventually(lambda: not client.get("pods"))
    return created, succeeded


def crowd(client):
    """Return the seconds until every job has its children and says so, and until each gives the reason.

    The pods fit on no node, since the machine could not run them.
    """
    jobs = [
        manifest(f"job-{number}", workers=[pool("a", "nowhere", replicas=2)], output=f"pvc://models/{number}")
        for number in range(CROWD)
    ]
    with watching(client, "svmjob", ".metadata.name} {.status.launcher} {.status.reason") as changes:
        command = client.command("kubectl", "apply", "--server-side", "--filename=-")
        started, launched, explained, seconds = time.monotonic(), set(), set(), None
        with client.machine.spawn(
            *command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
        ) as applying:
            applying.stdin.write(json.dumps({"apiVersion": "v1", "kind": "List", "items": jobs}))
            applying.stdin.close()
            while len(explained) < CROWD:
                name, *status = next(changes).split()
                launched |= {name} if "job" in status else set()
                explained |= {name} if "Unschedulable" in status else set()
                if seconds is None and len(launched) == CROWD:
                    seconds = time.monotonic() - started
    return seconds, time.monotonic() - started


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def main():
    with cluster() as operator:
        tenant = Tenant(operator.new_namespace("bench"))
        one_job(tenant, 1)  # the claims bind, and the image is read into memory
        for workers in (1, 2):
            created, succeeded = zip(*(one_job(tenant, workers) for _ in range(REPEATS)), strict=True)
            for name, seconds in (("pods created", created), ("Succeeded", succeeded)):
                middle = statistics.median(seconds)
                print(f"{workers} workers, {name}: median {middle:.2f} s, most {max(seconds):.2f} s")

        launched, explained = crowd(tenant.client)
        print(f"{CROWD} jobs: launched in {launched:.1f} s, and said why they wait in {explained:.1f} s")
        [pid] = subprocess.check_output(["pgrep", "--full", "^python -m kubesvm_operator"], text=True).split()
        print(f"The operator's peak memory: {peak_megabytes(pid):.0f} MB")


if __name__ == "__main__":
    main()
