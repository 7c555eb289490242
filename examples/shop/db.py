"""In place of the shop's own database."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from core import bot

from proteus_bot import Chat, Feature

database = Feature()
_connection: sqlite3.Connection


@database.lifespan
async def connect():
    global _connection
    path, sample = os.environ.get("SHOP_DB"), bot.settings.data_dir / "sample.db"
    if not path:
        sample.parent.mkdir(0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(path or sample, isolation_level=None)) as _connection:
        _connection.row_factory = sqlite3.Row
        for script in ["shop.sql"] if path else ["shop.sql", "sample.sql"]:
            _connection.executescript(Path(__file__).with_name(script).read_text())
        yield


def telegram_id(chat: Chat) -> int | None:
    """A private chat's id is its user's. An HTTP session's is text, which its caller chooses."""
    return chat.id if isinstance(chat.id, int) else None


def query(sql: str, *values: object) -> list[sqlite3.Row]:
    return _connection.execute(sql, values).fetchall()
