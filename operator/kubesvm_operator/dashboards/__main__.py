"""Write the dashboards into the chart. Run it in the repository's root."""

import json
import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from kubesvm_operator.dashboards import fleet, job, scaling

FOLDER = Path("charts/kubesvm/dashboards")


def main() -> None:
    if not FOLDER.is_dir():
        sys.exit(f"There is no {FOLDER} here. Run this in the repository's root.")
    for name, board in ("job", job.build()), ("scaling", scaling.build()), ("fleet", fleet.build()):
        text = json.dumps(board, cls=JSONEncoder, indent=1, sort_keys=True)
        (FOLDER / f"{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
