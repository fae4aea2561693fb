"""Run the operator inside a cluster."""

import argparse
import logging

import kopf

from kubesvm_operator import handlers  # noqa: F401  importing registers them
from kubesvm_operator.manifests import Settings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kubesvm_operator", description=__doc__)
    parser.add_argument("--image", required=True, help="the trainers' image")
    parser.add_argument("--pull-policy", required=True, help="its pull policy")
    parser.add_argument(
        "--start-timeout", type=int, required=True, help="seconds that pods wait for each other"
    )
    parser.add_argument("--health-port", type=int, required=True, help="where /healthz is served")
    options = parser.parse_args()

    kopf.configure()
    for talkative in ("kopf.objects", "aiohttp.access"):  # a line for every event and probe
        logging.getLogger(talkative).setLevel(logging.WARNING)
    kopf.run(
        standalone=True,
        clusterwide=True,
        liveness_endpoint=f"http://0.0.0.0:{options.health_port}/healthz",
        memo=kopf.Memo(settings=Settings(options.image, options.pull_policy, options.start_timeout)),
    )


if __name__ == "__main__":
    main()
