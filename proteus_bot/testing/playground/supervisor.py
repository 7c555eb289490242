"""Keeps the bot's process running, and replaces it when the app's files change."""

import asyncio
import os
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from proteus_bot.logs import get_logger
from proteus_bot.testing.playground.scene import Scene
from proteus_bot.testing.telegram.records import Json

log = get_logger(__name__)

_WATCH_SECONDS = 0.25
_STOP_SECONDS = 5


class Supervisor:
    """A running bot is stopped only once its successor has loaded, so a typo costs nothing."""

    def __init__(
        self, scene: Scene, command: Sequence[str], folder: Path | None, data_dir: str
    ) -> None:
        """`command` runs `guest.play`, and `folder` is where the app's files are."""
        self._scene, self._command, self._data_dir = scene, command, data_dir
        self._folders: set[Path] = set()
        self._seen = _stamps(self._folders)
        self._watch([folder] if folder else [])
        self._running: Process | None = None
        self._loading: Process | None = None
        self._has_explained = False
        scene.telegram.define("appLoaded", self._on_loaded)
        scene.telegram.define("appStarted", self._on_started)
        scene.telegram.define("appFailed", self._on_failed)

    async def run(self) -> None:
        try:
            await self._launch()
            while True:
                await asyncio.sleep(_WATCH_SECONDS)
                self._notice_exit()
                if self._seen != (now := _stamps(self._folders)):
                    self._seen = now
                    await self._launch()
        finally:
            await asyncio.gather(_retire(self._loading), _retire(self._running))

    async def _launch(self) -> None:
        superseded, self._loading = self._loading, None
        await _retire(superseded)
        self._has_explained = False
        self._scene.set_status(phase="loading")
        environment = os.environ | self._scene.telegram.env | {"PROTEUS_DATA_DIR": self._data_dir}
        # In a session of its own, Ctrl-C reaches only this process, which then stops it in order.
        self._loading = await asyncio.create_subprocess_exec(
            *self._command, env=environment, stdin=PIPE, start_new_session=True
        )

    async def _on_loaded(self, params: Json) -> bool:
        self._watch(params["folders"])
        await _retire(self._running)
        self._running = None
        return True

    def _on_started(self, params: Json) -> bool:
        if self._loading:
            self._running, self._loading = self._loading, None
            self._scene.set_status(phase="running", error=None, about=params["about"])
        return True

    def _on_failed(self, params: Json) -> bool:
        self._watch(params["folders"])
        self._fail(params["error"])
        return True

    def _notice_exit(self) -> None:
        process = self._loading or self._running
        if process is None or process.returncode is None:
            return
        is_explained = process is self._loading and self._has_explained
        if process is self._loading:
            self._loading = None
        else:
            self._running = None
        if not is_explained:
            self._fail(f"The bot's process ended with code {process.returncode}.")

    def _fail(self, error: str) -> None:
        log.error("%s", error)
        self._has_explained = True
        self._scene.set_status(phase="stale" if self._running else "down", error=error)

    def _watch(self, folders: Sequence[str | Path]) -> None:
        self._folders |= (new := {Path(folder).resolve() for folder in folders} - self._folders)
        self._seen = _stamps(new) | self._seen


def _stamps(folders: set[Path]) -> dict[Path, int]:
    stamps = {}
    for file in (Path(".env"), *(file for folder in folders for file in folder.glob("*.py"))):
        with suppress(OSError):  # editors save by replacing the file
            stamps[file] = file.stat().st_mtime_ns
    return stamps


async def _retire(process: Process | None) -> None:
    if process is None or process.stdin is None:
        return
    process.stdin.close()
    try:
        await asyncio.wait_for(process.wait(), _STOP_SECONDS)
    except TimeoutError:
        process.kill()
        await process.wait()
