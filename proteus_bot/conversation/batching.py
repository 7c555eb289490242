"""Decides which waiting messages are answered as one turn. No I/O."""

from proteus_bot.conversation.work import Mail, sender_of
from proteus_bot.messaging.entries import Incoming, Invocation
from proteus_bot.store import Item

LONGEST_SETTLE = 30.0


def first_batch(mail: Mail) -> list[tuple[Item, Incoming]]:
    """The first message, and those of its sender that can be answered with it."""
    batch: list[tuple[Item, Incoming]] = []
    is_parted = False  # by someone else. Only an album, a paste or a forward joins across that
    for item, entry in mail:
        is_aside = isinstance(entry, Invocation) and entry.is_update
        if not batch or (sender_of(entry) == sender_of(batch[0][1]) and not is_aside):
            if not isinstance(entry, Incoming) or (batch and not _joins(batch[-1], item, entry)):
                break
            if is_parted and not (batch[-1][1].settle or _is_more_of(batch[-1], item, entry)):
                break
            batch.append((item, entry))
            is_parted = False
        else:
            is_parted = True
    return batch


def settled_at(batch: list[tuple[Item, Incoming]]) -> float:
    """When no more of an album or a paste is waited for."""
    (first, _), (last, message) = batch[0], batch[-1]
    return min(last.at + message.settle, first.at + LONGEST_SETTLE) if message.settle else 0.0


def _joins(previous: tuple[Item, Incoming], item: Item, message: Incoming) -> bool:
    _, earlier = previous
    if earlier.origin.receipt or message.origin.receipt:
        return False  # each caller is owed an outcome of their own
    if earlier.is_addressed and message.is_addressed:
        # An answer goes to one thread, and each post's comments are owed their own.
        is_same_thread = earlier.origin.chat.thread[-1:] == message.origin.chat.thread[-1:]
        return is_same_thread or bool(earlier.settle)
    return _is_more_of(previous, item, message)


def _is_more_of(previous: tuple[Item, Incoming], item: Item, message: Incoming) -> bool:
    earlier_item, earlier = previous
    gap = max(earlier.settle, message.follows)
    return bool(gap) and item.at - earlier_item.at <= gap
