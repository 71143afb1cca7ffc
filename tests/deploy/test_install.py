"""Each way in which a new user gets a service. These install from the package index."""

import os
import subprocess
import sys

import pytest

from tests.deploy.helpers import copy_checkout, free_port, listening
from tests.live_server import server_environment
from tests.programs import require_program
from tests.server.helpers import RED

pytestmark = pytest.mark.slow


@pytest.fixture
def checkout(tmp_path):
    return copy_checkout(tmp_path / "checkout")


def as_wheel(checkout):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", checkout / "dist", checkout], check=True)
    return next(checkout.glob("dist/*.whl"))


def as_git_url(checkout):
    git = [require_program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-qm", "All"]):
        subprocess.run([*git, *step], cwd=checkout, check=True)
    return f"git+{checkout.as_uri()}"


def assert_serves_the_digits(client, environment):
    assert client.get("/v1/model").json()["classes"] == list("0123456789")
    assert client.post("/v1/predict", content=RED).json()["label"] == "foreign"
    for page in ("/", "/docs"):
        assert client.get(page).status_code == 200
    assert list(environment.glob("lib/*/site-packages/onnxruntime"))
    assert not list(environment.glob("lib/*/site-packages/torch"))


@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_an_installed_openset_serves_with_no_argument_and_no_checkout(packaged, checkout, tmp_path):
    environment, port = tmp_path / "environment", free_port()
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", packaged(checkout)], check=True)
    checkout.rename(tmp_path / "gone")
    command = environment / "bin/openset"
    with listening([command, "serve"], port, cwd=tmp_path, env=server_environment(tmp_path, port=port)) as client:
        assert_serves_the_digits(client, environment)
    training = subprocess.run([command, "train", tmp_path, "--out", tmp_path / "out"], capture_output=True, text=True)
    assert "needs the `train` extra" in training.stderr


def test_make_run_sets_up_once_and_again_when_pyproject_changes(checkout):
    make, port = [require_program("make"), "-C", checkout, f"PYTHON={sys.executable}"], free_port()
    # pip's own settings are under HOME.
    with listening([*make, "run", f"ARGS=--port {port}"], port, env=server_environment(os.environ["HOME"])) as client:
        assert_serves_the_digits(client, checkout / ".venv")
    assert b"pip install" not in subprocess.check_output([*make, "--dry-run", "run"])
    (checkout / "pyproject.toml").touch()
    assert b"pip install" in subprocess.check_output([*make, "--dry-run", "run"])
