"""The bound on a lane's slow work, which leaves room beside it for what is quick."""

from collections.abc import Callable


class Slots:
    """One process's slots in one lane. A session keeps the one it takes until it is released."""

    def __init__(self, count: int, on_free: Callable[[], None]) -> None:
        self._count, self._on_free = count, on_free
        self._holders: set[object] = set()

    @property
    def free(self) -> int:
        return self._count - len(self._holders)

    def take(self, holder: object) -> bool:
        if self.free:
            self._holders.add(holder)
        return holder in self._holders

    def give_back(self, holder: object) -> None:
        if holder in self._holders:
            self._holders.remove(holder)
            if self.free == 1:
                self._on_free()
