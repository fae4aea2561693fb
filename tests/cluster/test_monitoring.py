"""Real Prometheus, set up as the manual says, finds the pods and answers the dashboards' queries."""

import json
import math
from urllib.parse import urlencode

import pytest
import yaml

from tests.cluster.client import eventually
from tests.cluster.images import REPOSITORY
from tests.cluster.tenant import SLOW, manifest, slow_pool
from tests.monitoring.panels import queries

ADDRESS = "127.0.0.1:9090"


def download(machine, url):
    script = "import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode(), end='')"
    return machine.run("python3", "-c", script, url)


@pytest.fixture
def ask(operator, chart):
    """Start Prometheus, and give a function that returns the series of a query."""
    control = operator.machine
    manual = (REPOSITORY / "docs" / "monitoring.md").read_text()
    [config] = (
        yaml.safe_load(part.split("```")[0])
        for part in manual.split("```yaml")[1:]
        if "scrape_configs" in part
    )
    config["rule_files"] = [str(chart / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["scrape_interval"] = "1s"
    config["scrape_configs"][0]["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(operator.kubeconfig)
    file = control.write("prometheus.yaml", json.dumps(config))

    def ask(query):
        answer = download(control, f"http://{ADDRESS}/api/v1/query?{urlencode({'query': query})}")
        return [
            (series["metric"], float(series["value"][1])) for series in json.loads(answer)["data"]["result"]
        ]

    with control.serving("prometheus", f"--config.file={file}", f"--web.listen-address={ADDRESS}"):
        yield ask


def test_every_panel_has_data_and_the_speed_up_is_the_reports(tenant, operator, ask):
    tenant.slow_down()
    ours = f'job_namespace="{tenant.client.namespace}"'

    def apply(name, replicas):
        spec = SLOW | {"output": f"pvc://models/{name}"}
        tenant.client.apply(manifest(name, **spec, workers=[slow_pool("a", replicas=replicas)]))

    apply("one", 1)
    apply("two", 2)
    eventually(
        lambda: len(ask(f"count by (instance) (kubesvm_rank_kernel_evaluations_total{{{ours}}} > 0)")) == 3
    )
    eventually(lambda: len(ask(f"delta(kubesvm_solver_rounds_total{{{ours}}}[1m]) > 0")) == 2)
    tenant.speed_up()
    problem = tenant.status("one", phase="Succeeded")["problem"]
    assert tenant.status("two", phase="Succeeded")["problem"] == problem

    # Only the operator's series are left, which are all that a job shorter than the interval ever has.
    [pod] = operator.get("pods")
    instance = f"{pod['status']['podIP']}:9090"
    eventually(
        lambda: [labels["instance"] for labels, _ in ask(f"kubesvm_rank_rows{{{ours}}}")] == [instance] * 3
    )
    answers = {}
    for board, title, query in queries(tenant.client.namespace, "two", problem):
        answers.setdefault((board, title), series := ask(query))
        assert any(math.isfinite(value) for _, value in series), (board, title, query)
    one, two = (tenant.report(name)["seconds"]["train"] for name in ("one", "two"))
    drawn = {labels["workers"]: value for labels, value in answers["scaling", "Speed-up"]}
    assert drawn == pytest.approx({"1": 1, "2": one / two})
    operator.machine.run(
        "promtool", "check", "metrics", stdin=download(operator.machine, f"http://{instance}/metrics")
    )

    tenant.client.kubectl("delete", "svmjob/two")
    eventually(lambda: not ask(f'{{{ours},svmjob="two"}}'))


def test_the_chart_offers_monitors_rules_and_dashboards(operator, chart):
    switches = [
        f"--set=monitoring.{name}.enabled=true"
        for name in ("podMonitor", "serviceMonitor", "rules", "dashboards")
    ]
    text = operator.helm("template", chart, *switches, "--show-only=templates/monitoring.yaml")
    made = list(yaml.safe_load_all(text))
    by_kind = {each["kind"]: each for each in made}

    assert set(by_kind) == {"PodMonitor", "Service", "ServiceMonitor", "PrometheusRule", "ConfigMap"}
    assert by_kind["PrometheusRule"]["spec"] == yaml.safe_load((chart / "alerts.yaml").read_text())
    shipped = [json.loads(text) for each in made for text in each.get("data", {}).values()]
    assert shipped == [json.loads(path.read_text()) for path in sorted(chart.glob("dashboards/*.json"))]
