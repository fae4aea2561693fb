"""A small stand-in for Kubeflow's MPIJob controller, which makes the objects that the real one would.

It covers MPICH jobs whose launcher is also a worker and is made at the start. It has no suspension.
"""

import copy
import secrets
import threading
from contextlib import contextmanager, suppress

from tests.cluster.sandbox import CommandError

PREFIX = "training.kubeflow.org"


@contextmanager
def controller(client):
    stop = threading.Event()

    def work():
        while not stop.wait(0.5):
            with suppress(CommandError):  # an object changed or went meanwhile
                found = client.get("mpijobs,jobs,pods")
                for job in (each for each in found if each["kind"] == "MPIJob"):
                    _sync(client, job, {each["metadata"]["name"]: each for each in found})

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _sync(client, job, existing):
    name, spec = job["metadata"]["name"], job["spec"]
    assert (spec["mpiImplementation"], spec["launcherCreationPolicy"]) == ("MPICH", "AtStartup")
    assert spec["runLauncherAsWorker"]
    assert set(spec["mpiReplicaSpecs"]) == {"Launcher", "Worker"}
    assert spec["mpiReplicaSpecs"]["Launcher"]["replicas"] == 1
    workers = [f"{name}-worker-{index}" for index in range(spec["mpiReplicaSpecs"]["Worker"]["replicas"])]
    launcher = existing.get(f"{name}-launcher")
    reached = {each["type"] for each in (launcher or {}).get("status", {}).get("conditions", [])}
    outcome = "Succeeded" if "Complete" in reached else "Failed" if "Failed" in reached else "Created"

    if outcome == "Created":
        missing = [
            _owned(job, "v1", "Pod", host, **_pod(job, "Worker", host, index + 1))
            for index, host in enumerate(workers)
            if host not in existing
        ]
        if not launcher:
            missing = [*_shared(client, job, workers), *missing, _launcher(job)]
        if missing:
            client.apply_all(missing)
    elif spec["runPolicy"]["cleanPodPolicy"] == "Running":
        for host in workers:
            if host in existing and existing[host]["status"]["phase"] in ("Pending", "Running"):
                client.kubectl("delete", f"pod/{host}", "--wait=false")
    status = {"conditions": [{"type": outcome, "status": "True", "reason": f"MPIJob{outcome}"}]}
    if job.get("status") != status:
        client.patch(f"mpijob/{name}", {"status": status}, "--subresource=status")


def _owned(job, version, kind, name, metadata=None, **fields):
    owner = {key: job[key] for key in ("apiVersion", "kind")} | {
        key: job["metadata"][key] for key in ("name", "uid")
    }
    metadata = (metadata or {}) | {"name": name, "ownerReferences": [owner | {"controller": True}]}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def _shared(client, job, workers):
    name, file = job["metadata"]["name"], secrets.token_hex(4)
    client.machine.run("ssh-keygen", "-q", "-t", "ecdsa", "-b", "521", "-m", "PEM", "-N", "", "-f", file)
    keys = {
        "ssh-privatekey": (client.machine.folder / file).read_text(),
        "ssh-publickey": (client.machine.folder / f"{file}.pub").read_text(),
    }
    slots = job["spec"]["slotsPerWorker"]
    hosts = "".join(
        f"{host}.{name}.{client.namespace}.svc:{slots}\n" for host in (f"{name}-launcher", *workers)
    )
    service = {
        "clusterIP": "None",
        "selector": {f"{PREFIX}/job-name": name},
        "publishNotReadyAddresses": True,
    }
    return [
        _owned(job, "v1", "Service", name, spec=service),
        _owned(job, "v1", "ConfigMap", f"{name}-config", data={"hostfile": hosts}),
        _owned(job, "v1", "Secret", f"{name}-ssh", type="kubernetes.io/ssh-auth", stringData=keys),
    ]


def _pod(job, role, host, index):
    name, replicas = job["metadata"]["name"], job["spec"]["mpiReplicaSpecs"][role]
    template = copy.deepcopy(replicas["template"])
    labels = {"job-name": name, "job-role": role.lower(), "replica-index": str(index)}
    template["metadata"]["labels"] |= {f"{PREFIX}/{key}": value for key, value in labels.items()}
    pod, container = template["spec"], template["spec"]["containers"][0]
    pod |= {"hostname": host, "subdomain": name, "restartPolicy": replicas["restartPolicy"]}
    container["env"].append({"name": "K_MPI_JOB_ROLE", "value": role.lower()})
    files = {"id_rsa": "ssh-privatekey", "id_rsa.pub": "ssh-publickey", "authorized_keys": "ssh-publickey"}
    items = [{"key": key, "path": path} for path, key in files.items()]
    pod["volumes"].append({"name": "ssh-auth", "secret": {"secretName": f"{name}-ssh", "items": items}})
    container["volumeMounts"].append({"name": "ssh-auth", "mountPath": job["spec"]["sshAuthMountPath"]})
    if role == "Worker":
        pod["dnsConfig"] = {"searches": [f"{name}.{job['metadata']['namespace']}.svc.cluster.local"]}
    else:
        pod["volumes"].append({"name": "mpi-job-config", "configMap": {"name": f"{name}-config"}})
        container["volumeMounts"].append({"name": "mpi-job-config", "mountPath": "/etc/mpi"})
        container["env"] += [
            {"name": "HYDRA_HOST_FILE", "value": "/etc/mpi/hostfile"},
            {"name": "HYDRA_LAUNCH_EXTRA_ARGS", "value": "-o ConnectionAttempts=10"},
        ]
    return template


def _launcher(job):
    host = f"{job['metadata']['name']}-launcher"
    spec = {
        "backoffLimit": job["spec"]["runPolicy"]["backoffLimit"],
        "podReplacementPolicy": "Failed",
        "template": _pod(job, "Launcher", host, 0),
    }
    return _owned(job, "batch/v1", "Job", host, {"labels": {"app": job["metadata"]["name"]}}, spec=spec)
