"""A model on CUDA: do its verdicts match the CPU's, and does it keep up with the cores that decode?

    python -m benchmarks.speed.gpu models/grocery photos/

It needs only the service's packages. The rates are for 500 px JPEGs made from the photos. With `--cores`, the clients
run on the other cores, and take no time from the service.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.speed.pictures import PHOTO, pictures
from openset import Recognizer, Verdict
from openset.cores import usable_cores
from openset.images import Preprocessing, find_images, to_pixels

_COMPARED = 1000
_CONNECTIONS_A_CORE = 16
_CORES_A_CLIENT = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only tries the benchmark")
    parser.add_argument("--cores", type=int, help="how many to decode on; by default all, shared with the clients")
    parser.add_argument("--seconds", type=float, default=3, help="for each rate")
    parser.add_argument("--workers", nargs="*", default=["default"], help="a run of the service for each; may be none")
    arguments = parser.parse_args()
    every_core = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, every_core[: arguments.cores])
    seconds, cores = arguments.seconds, usable_cores()
    say = partial(print, flush=True)

    reference, model = Recognizer.load(arguments.model), Recognizer.load(arguments.model, device=arguments.device)
    paths = list(find_images(arguments.photos))
    say(_agreement(reference, model, paths[:: len(paths) // _COMPARED + 1]))

    photos = [path.read_bytes() for path in pictures(PHOTO, arguments.photos)]
    for size in (1, 8, 32):
        batch = np.array([model.pixels(photo) for photo in photos[:size]])
        say(f"Network alone, {size} a run: {size * _rate(partial(model.embed, batch), seconds / 6):,.0f} a second")
    decoded = sum(_in_processes(partial(_decode, photos, model.manifest.preprocessing, seconds), cores))
    say(f"Decoding alone, a process on each of {cores} cores: {decoded:,.0f} a second")

    def report(what: str, rate: float) -> None:
        say(f"{what}: {rate:,.0f} a second, {rate / decoded:.0%} of decoding alone")

    for name, recognizer in (("cpu", reference), (arguments.device, model)):
        verdicts = recognizer.predict_each(cycle(photos))
        list(islice(verdicts, 32 * cores))
        report(f"predict_each on {name}", _rate(partial(next, verdicts), seconds))
        del verdicts
    for workers in arguments.workers:
        with _service(arguments.model, arguments.device, workers) as port:
            clients = -(-cores // _CORES_A_CLIENT)
            connections, spare = _CONNECTIONS_A_CORE * cores // clients, every_core[cores:] or every_core
            rates = _in_processes(partial(_load, port, photos, connections, spare, seconds), clients)
        report(f"Service with {workers} workers", sum(rates))


def _agreement(reference: Recognizer, model: Recognizer, paths: list[Path]) -> str:
    both = zip(reference.predict_each(paths), model.predict_each(paths), strict=True)
    pairs = [(one, other) for one, other in both if isinstance(one, Verdict) and isinstance(other, Verdict)]
    moves = np.array([other.score - one.score for one, other in pairs])
    return (
        f"Of {len(pairs)} images, {sum(one.label == other.label for one, other in pairs)} get the CPU's label and "
        f"{sum(one.closest == other.closest for one, other in pairs)} its closest class. Scores move by "
        f"{np.abs(moves).mean():.4f} on average ({moves.mean():+.4f} with signs), {np.abs(moves).max():.3f} at most."
    )


def _rate(call: Callable[[], object], seconds: float) -> float:
    call()
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        call()
        calls += 1
    return calls / elapsed


def _in_processes(work: Callable[[float], float], count: int) -> list[float]:
    """Each is told the same moment at which to begin."""
    with ProcessPoolExecutor(count, get_context("spawn")) as pool:
        return list(pool.map(work, [time.time() + 3] * count))


def _decode(photos: list[bytes], preprocessing: Preprocessing, seconds: float, begin: float) -> float:
    time.sleep(max(0, begin - time.time()))
    each = cycle(photos)
    return _rate(lambda: to_pixels(next(each), preprocessing), seconds)


@contextmanager
def _service(model: Path, device: str, workers: str) -> Iterator[int]:
    command = [sys.executable, "-m", "openset", "serve", model, "--port", "0", "--device", device]
    command += [] if workers == "default" else ["--workers", workers]
    with tempfile.TemporaryDirectory() as state, (log := Path(state, "log")).open("w") as file:
        server = subprocess.Popen(command, stderr=file, env=os.environ | {"OPENSET_STATE_DIR": state})
        try:
            while not (port := _port_once_ready(log.read_text())):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()
            server.wait()


def _port_once_ready(log: str) -> int | None:
    lines = [json.loads(line) for line in log.split("\n")[:-1] if line.startswith("{")]
    started = sum(line["message"].startswith("Model ") for line in lines)
    return next((int(line["url"].rpartition(":")[2]) for line in lines if line.get("workers") == started), None)


def _load(port: int, photos: list[bytes], connections: int, cores: list[int], seconds: float, begin: float) -> float:
    """Verdicts a second, counted after a second of warm-up."""
    os.sched_setaffinity(0, cores)
    head = b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    requests = cycle([head % len(photo) + photo for photo in photos])

    async def client() -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        verdicts = 0
        while time.time() < begin + 1 + seconds:
            writer.write(next(requests))
            reply = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", reply)[0]))
            verdicts += reply.startswith(b"HTTP/1.1 200") and 0 < time.time() - begin - 1 < seconds
        writer.close()
        return verdicts

    async def clients() -> int:
        return sum(await asyncio.gather(*(client() for _ in range(connections))))

    time.sleep(max(0, begin - time.time()))
    return asyncio.run(clients()) / seconds


if __name__ == "__main__":
    main()
