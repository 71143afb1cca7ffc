"""Two replicas on a local Ray. `make test-ray` runs these."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.colour_model import write_colour_model
from tests.deploy.helpers import ROOT, free_port
from tests.live_server import server_environment, wait_for
from tests.server.helpers import BLUE, RED, YELLOW, form

pytestmark = pytest.mark.slow

CLIENTS = 4
MOST_REQUESTS = 20_000


@dataclass
class Cluster:
    driver: psutil.Process
    client: httpx.Client
    model: Path

    def replicas(self):
        return [child for child in self.driver.children(recursive=True) if _is_replica(child)]

    def by_replica(self, name):
        totals, scrape = {}, self.client.get("/metrics")
        # A scrape, too, may be among the requests that a killed replica held.
        for family in text_string_to_metric_families(scrape.text if scrape.is_success else ""):
            for sample in family.samples:
                if sample.name == name:
                    totals[sample.labels["replica"]] = totals.get(sample.labels["replica"], 0) + sample.value
        return totals

    def predict(self, image):
        return self.client.post("/v1/predict", content=image)


def _is_replica(process):
    try:
        return "ServeReplica:default:openset" in " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # Whatever it is told, Serve gives each replica a gRPC port on every interface.
    interfaces = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert interfaces == ["lo"], "use `make test-ray`, which gives these tests a network of their own"
    folder, port = tmp_path_factory.mktemp("ray"), free_port()
    model, log = folder / "model", folder / "log"
    write_colour_model(model)
    command = [sys.executable, "-m", "tests.deploy.local_ray", str(port), f"model={model}", f"state_dir={folder}"]
    environment = server_environment(folder, admin_token="admin", api_key="key")
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=output, stderr=output
        ) as ray,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers={"X-API-Key": "key"}, timeout=60, trust_env=False
        ) as client,
    ):
        wait_for(lambda: ray.poll() is not None or "serving\n" in log.read_text(), seconds=240)
        assert ray.poll() is None, log.read_text()
        yield Cluster(psutil.Process(ray.pid), client, model)


def test_the_routes_answer_as_they_do_without_ray(cluster):
    assert cluster.predict(RED).json()["label"] == "red"
    results = cluster.client.post("/v1/predict/batch", files=form(BLUE, b"text", YELLOW)).json()["results"]
    assert [result.get("label") for result in results] == ["blue", None, "foreign"]
    assert cluster.predict(b"text").status_code == 415
    assert cluster.client.post("/v1/predict", content=RED, headers={"X-API-Key": "wrong"}).status_code == 401
    for path in ("/health/ready", "/v2/health/ready", "/docs", "/openapi.json"):
        assert cluster.client.get(path).status_code == 200


def test_every_scrape_counts_both_replicas(cluster):
    def counted():
        return cluster.by_replica("openset_predictions_total")

    for _ in range(60):
        cluster.predict(RED).raise_for_status()
    wait_for(lambda: sum(counted().values()) >= 60)
    for _ in range(10):
        assert [count > 0 for count in counted().values()] == [True, True]


def test_a_threshold_and_a_new_model_reach_both_replicas(cluster):
    reply = cluster.client.put("/v1/threshold", json={"threshold": 0.2}, headers={"Authorization": "Bearer admin"})
    assert reply.status_code == 200
    assert {cluster.predict(RED).json()["threshold"] for _ in range(30)} == {0.2}
    write_colour_model(cluster.model, name="newer")
    wait_for(lambda: list(cluster.by_replica("openset_model_reloads_total").values()) == [1, 1])
    assert {cluster.predict(RED).json()["model"]["name"] for _ in range(30)} == {"newer"}


def test_a_killed_replica_costs_only_the_requests_that_it_held_and_is_replaced(cluster):
    replies, enough = [], threading.Event()

    def send():
        while not enough.is_set() and len(replies) < MOST_REQUESTS:
            replies.append(cluster.predict(RED))

    victim, _ = cluster.replicas()
    before = set(cluster.by_replica("openset_predictions_total"))
    with ThreadPoolExecutor(CLIENTS) as pool:
        senders = [pool.submit(send) for _ in range(CLIENTS)]
        try:
            wait_for(lambda: len(replies) > 100)
            victim.kill()
            wait_for(
                lambda: any(
                    n for name, n in cluster.by_replica("openset_predictions_total").items() if name not in before
                ),
                seconds=180,
            )
        finally:
            enough.set()
    for sender in senders:
        sender.result()
    answered = [reply.json()["label"] for reply in replies if reply.status_code == 200]
    print(f"{len(replies) - len(answered)} of {len(replies)} requests failed")
    assert set(answered) == {"red"}
    assert len(replies) - len(answered) <= CLIENTS
    assert len(cluster.replicas()) == 2
