"""`openset serve`: the socket, the workers, and their end."""

import gc
import logging
import math
import multiprocessing
import os
import signal
import socket
import sys
import threading
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from openset.errors import OpensetError
from openset.folder import read_file, read_manifest
from openset.server.app import create_app
from openset.server.logs import LOG_CONFIG
from openset.server.settings import MIB, Settings

_SMALL_NETWORK_BYTES = 4 * MIB
_CORES_PER_WORKER = 4
_MAX_DEFAULT_WORKERS = 16
_BACKLOG = 2048
# Longer than a load balancer's usual minute, or it would send requests down connections that are closing.
_KEEP_ALIVE_SECONDS = 75
_log = logging.getLogger(__name__)


def serve(settings: Settings) -> int:
    """Serve until SIGTERM or SIGINT, and return the exit status."""
    network = read_file(settings.model, read_manifest(settings.model).files.network)
    workers = settings.workers or default_workers(len(network), settings)
    del network
    # uvicorn raises the signal again once it has finished; unhandled, that would skip the cleaning up here.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _listen(settings.host, settings.port) as listener, TemporaryDirectory(prefix="openset-") as metrics_dir:
        settings = settings.model_copy(update={"metrics_dir": Path(metrics_dir)})
        config = uvicorn.Config(
            partial(_worker_app, settings),
            factory=True,
            workers=workers,
            lifespan="on",
            ws="none",
            backlog=_BACKLOG,
            log_config=LOG_CONFIG,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=settings.shutdown_timeout,
            timeout_worker_healthcheck=60,
        )
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        _log.info("Listening on %s", url, extra={"fields": {"url": url, "workers": workers, "cores": settings.cores}})
        if workers == 1:
            uvicorn.Server(config).run([listener])
            return 0
        supervisor = _Supervisor(config, [listener])
        supervisor.run()
        return int(any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes))


def default_workers(network_bytes: int, settings: Settings) -> int:
    """A small network's time goes to Python, which needs a process a core. A large one's threads can share a copy."""
    if settings.device == "cuda":
        return 1
    cores_each = 1 if network_bytes < _SMALL_NETWORK_BYTES else _CORES_PER_WORKER
    return min(_MAX_DEFAULT_WORKERS, math.ceil(settings.cores / cores_each))


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        # While this copy of the socket is open, new clients would wait for workers that no longer accept.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise OpensetError(f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port.") from None


def _worker_app(settings: Settings) -> FastAPI:
    supervisor = multiprocessing.parent_process()
    try:
        app = create_app(settings)
    except OpensetError as error:
        if supervisor is None:
            raise
        _log.error("%s", error)
        sys.exit(STARTUP_FAILURE)
    if supervisor:
        threading.Thread(target=_end_with, args=[supervisor], name="orphan-watch", daemon=True).start()
    gc.freeze()  # What is loaded by now stays, so collections need not walk it.
    return app


def _end_with(supervisor: multiprocessing.process.BaseProcess) -> None:
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)
