"""The store on SQLite: one file, one bot process."""

from proteus_bot.store.sqlite.store import SQLiteStore

__all__ = ["SQLiteStore"]
