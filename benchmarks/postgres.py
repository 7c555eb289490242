"""A fresh Postgres on a free loopback port, for the peer that runs under DBOS."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import children
from tests.kit import free_port

_SETTINGS = (
    "--log_min_messages=panic",
    "--listen_addresses=127.0.0.1",
    "--unix_socket_directories=",
    "--synchronous_commit=off",  # like Redis, whose commits do not wait for the disk either
)


@dataclass(frozen=True)
class Postgres:
    url: str
    pid: int

    def cpu_seconds(self) -> float:
        return children.cpu_seconds_with(self.pid)


def programs() -> Path | None:
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        options, port = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}, free_port()
        create = [programs() / "initdb", "--no-sync", "-A", "trust", "-U", "bench", "-E", "UTF8"]
        subprocess.run([*create, "data"], check=True, **options)
        serve = [programs() / "postgres", "-D", "data", f"--port={port}", *_SETTINGS]
        probe = [programs() / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "bench"]
        with subprocess.Popen(serve, **options) as server:
            try:
                while subprocess.run(probe).returncode:
                    if server.poll() is not None:
                        raise RuntimeError("Postgres did not start.")
                    time.sleep(0.02)
                yield Postgres(f"postgresql://bench@127.0.0.1:{port}/shop", server.pid)
            finally:
                server.send_signal(signal.SIGQUIT)
