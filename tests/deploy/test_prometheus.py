"""The rules and the dashboard, against a real Prometheus that scrapes a real service."""

import json
import math
import re
import subprocess

import pytest
import yaml

from tests.colour_model import write_colour_model
from tests.deploy.helpers import DEPLOY, free_port, listening, read_yaml
from tests.live_server import live_server, wait_for
from tests.programs import require_program
from tests.server.helpers import RED, YELLOW, form

PROMETHEUS = DEPLOY / "prometheus"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/openset.json").read_text())
QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", ())
}
RULES = [rule for group in read_yaml(PROMETHEUS / "rules.yml")["groups"] for rule in group["rules"]]


def test_promtool_accepts_the_configuration_and_the_rules_pass_their_tests():
    promtool = require_program("promtool")
    subprocess.run([promtool, "check", "config", PROMETHEUS / "prometheus.yml"], check=True)
    subprocess.run([promtool, "test", "rules", PROMETHEUS / "rules_test.yml"], check=True)


def test_every_alert_fires_in_some_rule_test():
    cases = [case for test in read_yaml(PROMETHEUS / "rules_test.yml")["tests"] for case in test["alert_rule_test"]]
    fired = {case["alertname"] for case in cases if case.get("exp_alerts")}
    assert fired == {rule["alert"] for rule in RULES if "alert" in rule}


@pytest.fixture(scope="module")
def has_data(tmp_path_factory):
    """Sends a little traffic, then tells whether a query gives numbers."""
    prometheus = require_program("prometheus")
    folder, port = tmp_path_factory.mktemp("prometheus"), free_port()
    write_colour_model(folder / "model")
    # The same rules, with a baseline that ended a second ago and not an hour.
    (folder / "rules.yml").write_text((PROMETHEUS / "rules.yml").read_text().replace("offset 1h", "offset 1s"))
    config = read_yaml(PROMETHEUS / "prometheus.yml")
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    command = [prometheus, "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with live_server(folder / "model") as server:
        config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{server.port}"]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        with listening([*command, f"--web.listen-address=127.0.0.1:{port}"], port, "/-/ready", cwd=folder) as client:

            def query(expression):
                server.client.post("/v1/predict", content=RED).raise_for_status()
                server.client.post("/v1/predict/batch", files=form(*[RED] * 6, YELLOW, b"text")).raise_for_status()
                reply = client.get("/api/v1/query", params={"query": expression})
                assert reply.is_success, reply.text
                return any(math.isfinite(float(series["value"][1])) for series in reply.json()["data"]["result"])

            yield query


@pytest.mark.parametrize("panel", QUERIES)
def test_a_dashboard_query_returns_data(has_data, panel):
    expression = QUERIES[panel].replace("$job", "openset").replace("$__rate_interval", "1m")
    assert wait_for(lambda: has_data(expression))


def test_the_rules_name_only_series_that_exist(has_data):
    """Their unit tests make up the input, so a renamed metric or label would pass there and silence an alert."""
    expressions = " ".join(rule["expr"] for rule in RULES)
    selectors = set(re.findall(r"(?<![:\w])(?:openset_\w+|up\b)(?:\{[^}]*\})?", expressions))
    assert len(selectors) > 10
    for selector in selectors:
        # Nothing here makes the service fail.
        assert wait_for(lambda: has_data(selector.replace('"5.."', '"2.."'))), selector  # noqa: B023
