"""Run the operator inside a cluster."""

import argparse
import logging

import kopf
from prometheus_client import disable_created_metrics
from yarl import URL

from kubesvm_operator import handlers  # noqa: F401  importing registers them
from kubesvm_operator.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kubesvm_operator", description=__doc__)
    parser.add_argument("--settings", type=Settings.model_validate_json, required=True, help="as JSON")
    parser.add_argument("--address", required=True, help="the pod's own")
    parser.add_argument("--health-port", type=int, required=True, help="where /healthz is served")
    parser.add_argument("--metrics-port", type=int, required=True, help="where /metrics is served")
    options = parser.parse_args()

    disable_created_metrics()  # type: ignore[no-untyped-call]
    kopf.configure()
    for talkative in ("kopf.objects", "aiohttp.access"):  # a line for every event and probe
        logging.getLogger(talkative).setLevel(logging.WARNING)
    health = URL.build(scheme="http", host=options.address, port=options.health_port, path="/healthz")
    kopf.run(
        standalone=True,
        clusterwide=not options.settings.namespaces,
        namespaces=options.settings.namespaces,
        liveness_endpoint=str(health),
        memo=kopf.Memo(vars(options)),
    )


if __name__ == "__main__":
    main()
