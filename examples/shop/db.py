"""In place of the shop's own database."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from proteus_bot import Feature

database = Feature()
_connection: sqlite3.Connection


@database.lifespan
async def connect():
    global _connection
    path = os.environ.get("SHOP_DB", "shop.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as _connection:
        _connection.row_factory = sqlite3.Row
        _connection.executescript(Path(__file__).with_name("shop.sql").read_text())
        yield


def query(sql: str, *values: object) -> list[sqlite3.Row]:
    return _connection.execute(sql, values).fetchall()
