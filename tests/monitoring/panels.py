"""The dashboards' queries, as Grafana would send them to Prometheus."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

CHART = Path(__file__).parents[2] / "charts" / "kubesvm"


def dashboards() -> dict[str, dict]:
    return {path.stem: json.loads(path.read_text()) for path in sorted(CHART.glob("dashboards/*.json"))}


def queries(
    namespace: str, job: str, problem: str, rate_interval: str = "5m"
) -> Iterator[tuple[str, str, str]]:
    """Yield (dashboard, panel title, PromQL), with a panel's queries in their order.

    A dashboard is "job", "scaling" or "fleet". A variable's title is its name after a "$", and its query has
    a series for each value on offer.
    """
    chosen = {"namespace": namespace, "job": job, "problem": problem}
    for name, board in dashboards().items():
        variables = [variable for variable in board["templating"]["list"] if variable["type"] == "query"]
        values = {"__rate_interval": rate_interval}
        for variable in variables:
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            yield name, f"${variable['name']}", Template(f"group by ({label}) ({series})").substitute(values)
            value = chosen[variable["name"]]
            # A dot is the only letter of a Kubernetes name that Grafana has to escape.
            values[variable["name"]] = value.replace(".", r"\\.") if variable.get("multi") else value
        for panel in board["panels"]:
            for target in panel["targets"]:
                yield name, panel["title"], Template(target["expr"]).substitute(values)
