"""A real `redis-server` for tests, on a free loopback port."""

import shutil
import subprocess
import time
from pathlib import Path

from tests.kit import free_port


class RedisServer:
    """Keeps its port and its data across `kill()` and `start()`.

    `settings` are further lines of its configuration, in which `{port}` stands for the port.
    """

    def __init__(self, folder, *settings, sentinel=False):
        self.folder = Path(folder)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self._settings = [line.format(port=self.port) for line in settings]
        self._sentinel = sentinel
        self._process = None

    def start(self):
        program = shutil.which("redis-server")
        if program is None:
            raise RuntimeError("redis-server is not installed. `make test` installs it.")
        self.folder.mkdir(parents=True, exist_ok=True)
        lines = [f"port {self.port}", "bind 127.0.0.1"]
        if not self._sentinel:
            lines += ["appendonly yes", 'save ""']
        (self.folder / "redis.conf").write_text("\n".join([*lines, *self._settings, ""]))
        command = [program, "redis.conf", *(["--sentinel"] if self._sentinel else [])]
        with (self.folder / "redis.log").open("wb") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self._wait_until_ready()
        return self

    def _wait_until_ready(self):
        # The log, unlike a PING, reads the same with a password or TLS.
        ready = "Sentinel ID is" if self._sentinel else "eady to accept connections"
        deadline = time.monotonic() + 20
        while ready not in (log := (self.folder / "redis.log").read_text()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"redis-server did not start:\n{log}")
            time.sleep(0.005)

    def kill(self):
        """Stops it as a crash would."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.kill()
