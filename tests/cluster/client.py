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

    def command(self, program, *arguments):
        return [program, f"--kubeconfig={self.kubeconfig}", f"--namespace={self.namespace}", *arguments]

    def helm(self, *arguments):
        return self.machine.run(*self.command("helm", *arguments))

    def kubectl(self, *arguments, stdin=""):
        return self.machine.run(*self.command("kubectl", *arguments), stdin=stdin)

    def eventually(self, *arguments):
        return eventually(lambda: self.kubectl(*arguments))

    def apply(self, manifest, *options):
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        return self.kubectl("apply", "--filename=-", *options, stdin=text)

    def apply_all(self, objects, *options):
        return self.apply({"apiVersion": "v1", "kind": "List", "items": list(objects)}, *options)

    def patch(self, name, change, *options):
        self.kubectl("patch", name, "--type=merge", f"--patch={json.dumps(change)}", *options)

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
    image = f"--set=image.repository={repository},image.tag={tag},cuda.tag={tag}"
    waiting = ["--wait", f"--timeout={PATIENCE}s"]
    client.helm("upgrade", "--install", "kubesvm", chart, image, "--reset-values", *waiting, *options)
    eventually(lambda: len(client.get("pods")) == 1)
