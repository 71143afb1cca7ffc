import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml

from tests.live_server import wait_for

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def copy_checkout(to):
    """What a clone would hold if everything were committed."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, to / name)
    return to


@contextmanager
def listening(command, port, ready="/health/ready", **options):
    """A client for the server that `command` starts on `port`. Afterwards the server is sent SIGTERM."""
    with (
        subprocess.Popen(command, start_new_session=True, **options) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):

        def is_ready():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return client.get(ready).is_success

        try:
            wait_for(is_ready, seconds=600)
            yield client
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
