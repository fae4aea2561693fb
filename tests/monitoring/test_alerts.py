from pathlib import Path

import yaml

from tests.monitoring.panels import CHART

CASES = Path(__file__).with_name("alerts_test.yaml")


def test_alerts_fire_when_they_should(promtool):
    promtool(CASES)


def test_every_alert_is_shown_firing_and_quiet():
    (group,) = yaml.safe_load((CHART / "alerts.yaml").read_text())["groups"]
    alerts = {rule["alert"] for rule in group["rules"] if "alert" in rule}
    checks = [
        check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    shown = {(check["alertname"], "exp_alerts" in check) for check in checks}
    assert shown == {(alert, firing) for alert in alerts for firing in (True, False)}
