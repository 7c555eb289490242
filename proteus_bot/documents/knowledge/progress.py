"""Log lines for work that may take long."""

import time

from proteus_bot.logs import get_logger

log = get_logger(__name__)

_SECONDS_A_LINE = 3


class Progress:
    def __init__(self, task: str, total: int) -> None:
        self._task, self._total, self._done = task, total, 0
        self._began = self._shown = time.monotonic()
        if total:
            log.info("%s: %d to do.", task, total)

    def advance(self, count: int) -> None:
        self._done += count
        now = time.monotonic()
        if self._done == self._total:
            log.info("%s: %d done in %.1f s.", self._task, self._total, now - self._began)
        elif now - self._shown > _SECONDS_A_LINE:
            log.info("%s: %d of %d.", self._task, self._done, self._total)
            self._shown = now
