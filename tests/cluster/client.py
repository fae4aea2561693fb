"""kubectl and helm, as a user would run them."""

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path

from tests.cluster.images import IMAGE
from tests.cluster.sandbox import CommandError, Machine

PATIENCE = 180
"""Seconds after which a wait is taken for a hang. No test should come near it."""


def eventually(attempt):
    """Repeat `attempt` until it raises no CommandError and returns something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            if outcome := attempt():
                return outcome
            assert time.monotonic() < deadline, "gave up waiting"
        except CommandError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.3)


@dataclass(frozen=True)
class Client:
    machine: Machine
    kubeconfig: Path
    namespace: str = "default"

    def _run(self, program, *arguments, stdin=""):
        where = [f"--kubeconfig={self.kubeconfig}", f"--namespace={self.namespace}"]
        return self.machine.run(program, *where, *arguments, stdin=stdin)

    def helm(self, *arguments):
        return self._run("helm", *arguments)

    def kubectl(self, *arguments, stdin=""):
        return self._run("kubectl", *arguments, stdin=stdin)

    def eventually(self, *arguments):
        return eventually(lambda: self.kubectl(*arguments))

    def apply(self, manifest, *options):
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        return self.kubectl("apply", "--filename=-", *options, stdin=text)

    def get(self, *arguments):
        """Return the named object, or a list of all that match."""
        found = json.loads(self.kubectl("get", "--output=json", *arguments))
        return found.get("items", found)

    def new_namespace(self, name):
        """Make a namespace that admits only restricted pods, and return a client for it."""
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        client = replace(self, namespace=name)
        client.eventually("get", "serviceaccount/default")
        return client


def install_chart(client, chart, *options):
    """Install or upgrade the operator, and wait until any earlier one has gone."""
    repository, tag = IMAGE.split(":")
    image = f"--set=image.repository={repository},image.tag={tag}"
    client.helm("upgrade", "--install", "kubesvm", chart, image, "--wait", f"--timeout={PATIENCE}s", *options)
    eventually(lambda: len(client.get("pods")) == 1)
