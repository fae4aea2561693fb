"""SeaweedFS as an S3 server: its command line and its keys. Only the standard library is imported."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

PORTS = 9
"""How many ports the server takes."""

ACTIONS = {"admin": ["Admin"], "writer": ["Read", "List", "Write"], "reader": ["Read", "List"]}
"""Only `admin` can make a bucket."""

PUBLIC = "bucket/public"
"""Anybody may read what is under this."""


def find_weed() -> str | None:
    home = os.environ.get("KUBESVM_CLUSTER_HOME", "/var/tmp/kubesvm-cluster")
    return shutil.which("weed", path=f"{home}/seaweedfs/bin") or shutil.which("weed")


def keys(user: str) -> dict[str, str]:
    """Return the variables, or the Secret's data, for one of `ACTIONS`."""
    return {"AWS_ACCESS_KEY_ID": f"{user}-key-id", "AWS_SECRET_ACCESS_KEY": f"{user}-secret-key"}


def server_command(
    weed: str, folder: Path, address: str, ports: Sequence[int], tls: tuple[Path, Path] | None = None
) -> list[str]:
    """Write the credentials file in `folder`, which gets the data too, and return the words to run.

    S3 is served at `address`: plainly on the first port, and on the second with `tls`, a certificate and
    its key. The server's other parts listen on loopback. `folder` holds sockets, so its name must be short.
    For its first 15 seconds it holds back every upload but one.
    """
    identities = [
        {"name": user, "actions": actions, "credentials": [{"accessKey": key, "secretKey": secret}]}
        for user, actions in ACTIONS.items()
        for key, secret in [keys(user).values()]
    ]
    identities.append({"name": "anonymous", "actions": [f"Read:{PUBLIC}/*"]})
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    plain, secure, *others = ports
    listeners = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    options = {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.heartbeatInterval": "100ms",
        "master.electionTimeout": "200ms",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 100,  # each bucket takes seven
        "volume.minFreeSpace": "0",
        "volume.preStopSeconds": 0,
        "filer.localSocket": folder / "filer.sock",
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.ip.bind": address,
        "s3.port": plain,
        "s3.port.iceberg": 0,
        "s3.localSocket": folder / "s3.sock",
        **dict(zip([*listeners, "s3.port.grpc"], others, strict=True)),
    }
    if tls:
        options |= {"s3.port.https": secure, "s3.cert.file": tls[0], "s3.key.file": tls[1]}
    return [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
