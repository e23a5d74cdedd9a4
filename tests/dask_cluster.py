"""A real Dask scheduler and workers on loopback, started by their own commands."""

import contextlib
import json
import os
import platform
import signal
import socket
import subprocess
from pathlib import Path

from tests.processes import wait_until
from tests.toy import BIN

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster:
    def __init__(self, root, protocol="tcp", env=None):
        self.root = root
        self.env = env or {}
        self.processes = {}
        port = free_port()
        self.address = f"{protocol}://127.0.0.1:{port}"
        self._start("scheduler", ["scheduler", "--protocol", protocol, "--port", str(port)], {})

    def add_worker(self, name, *options, cpu="Test CPU", env=None):
        """It has a folder of its own, which is also its home, and so a machine name of its own."""
        folder = self.root / name
        folder.mkdir(parents=True, exist_ok=True)
        machine = {"machine": name, "cpu": cpu, "arch": platform.machine(), "num_cpu": "2", "os": platform.system()}
        (folder / ".asv-machine.json").write_text(json.dumps({"version": 1, name: machine}))
        variables = {
            "HOME": str(folder),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),  # for uv's downloads
            "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", str(Path.home() / ".config")),
            "WORKER_NAME": name,
        }
        arguments = ["worker", self.address, "--name", name, "--local-directory", str(folder), *options]
        self._start(name, arguments, variables | (env or {}))

    def wait(self):
        for name in self.processes:
            ready = "Scheduler at" if name == "scheduler" else "Registered to"
            wait_until(lambda name=name, ready=ready: ready in self.log(name))
        return self

    def log(self, name):
        return (self.root / name / "log").read_text()

    def kill(self, name):
        """As a power cut would: the worker and its nanny get no chance to say goodbye."""
        process = self.processes.pop(name)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def close(self):
        for name in list(self.processes):
            self.kill(name)

    def _start(self, name, arguments, env):
        folder = self.root / name
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [BIN / "dask", *arguments, *LOOPBACK],
                cwd=folder,
                env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)} | self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


def running(root, **options):
    return contextlib.closing(Cluster(root, **options))
