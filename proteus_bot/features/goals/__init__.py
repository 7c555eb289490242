"""The bot acting on its own: events, the world model, attention and goals.

`feature.py` declares them. An event goes through `intake.py`, and a goal through `service.py`.
"""

from proteus_bot.store import SessionStore

SCOPE = "goals"


async def has_goals(store: SessionStore) -> bool:
    """Here, so that a bot can ask without importing the rest."""
    return bool(await store.scan(SCOPE, limit=1))
