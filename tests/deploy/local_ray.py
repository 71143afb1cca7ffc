"""Serve on a one-node Ray that talks to nothing but loopback: python -m tests.deploy.local_ray PORT [NAME=VALUE]..."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def main(port, *arguments):
    # A short path, as Ray's sockets go there.
    with TemporaryDirectory(dir="/tmp") as home:
        # Without this file Ray asks the clouds' metadata addresses where it runs, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(
            HOME=home,
            RAY_TMPDIR=home,
            RAY_USAGE_STATS_ENABLED="0",
            # On Linux too, this makes the node's address 127.0.0.1, and not the one that has a route to the internet.
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        )
        import ray
        from ray import serve

        from openset.server.ray_serve import build

        ray.init("local", num_cpus=2, resources={"TPU": 0}, object_store_memory=200 << 20, include_dashboard=False)
        try:
            serve.start(http_options={"host": "127.0.0.1", "port": int(port)})
            serve.run(build(dict(argument.split("=", 1) for argument in arguments)))
            print("serving", flush=True)
            sys.stdin.read()
        finally:
            ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
