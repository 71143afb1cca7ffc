import re
import subprocess
import sys

import jsonschema_rs

from tests.live_server import live_server
from tests.server.helpers import RED, form


def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(colours, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with live_server(colours, admin_token="token") as server:
        options = f"--checks {checks} --max-examples 15 --seed 1 --phases examples,coverage,fuzzing".split()
        options += ["--suppress-health-check", "all", "--header", "Authorization: Bearer token"]
        command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
        result = subprocess.run(
            [*command, f"{server.url}/openapi.json", *options], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout
        assert server.metric("openset_requests_total", route="/v2/models/{name}/infer")


def test_real_replies_and_the_examples_fit_the_schema(server):
    document = server.client.get("/openapi.json").json()
    for path, files in {"/v1/predict": form(RED), "/v1/predict/batch": form(RED, b"")}.items():
        success = document["paths"][path]["post"]["responses"]["200"]["content"]["application/json"]
        schema = success["schema"] | {"components": document["components"]}
        jsonschema_rs.validate(schema, success["example"])
        jsonschema_rs.validate(schema, server.client.post(path, files=files).json())


def test_the_docs_page_takes_everything_from_the_service(server):
    page = server.client.get("/docs")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    addresses = set(re.findall(r'(?:src|href)="([^"]+)"', page.text)) - {"data:,"}
    assert len(addresses) == 2
    for address in addresses:
        assert "//" not in address
        assert server.client.get(address).status_code == 200
