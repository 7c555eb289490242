"""Copies a store to a file and back, whichever the back ends.

The file is JSON lines: a header, an entry a line, and a footer that counts the entries, so that a
file which was cut short is told from a whole one.
"""

import asyncio
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from proteus_bot.store.base import (
    FORMAT_VERSION,
    READABLE_VERSIONS,
    Saved,
    SessionStore,
    StoreError,
)
from proteus_bot.store.common import wrong_format

_FORMAT = "proteus-bot-export"
_WRITE_BYTES = 1 << 20
_ENTRY: TypeAdapter[Saved] = TypeAdapter(
    Annotated[Saved, Field(discriminator="kind")],
    config=ConfigDict(
        ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants"
    ),
)


async def export_to(store: SessionStore, path: Path) -> int:
    """Writes everything durable to a new, private file, and returns the number of entries."""
    try:
        file = await asyncio.to_thread(_create, path)
        try:
            with file:
                return await _write(store, file)
        except BaseException:
            await asyncio.to_thread(path.unlink)
            raise
    except FileExistsError:
        raise StoreError(f"{path} already exists. Export to a new file.") from None
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


async def import_from(store: SessionStore, path: Path) -> int:
    """Fills an empty store from an export, and returns the number of entries."""
    # The first reading only checks, so that a bad file changes nothing.
    total = await asyncio.to_thread(sum, (1 for _ in _read(path)))
    await store.import_all(_read(path))
    return total


def _create(path: Path) -> BinaryIO:
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


async def _write(store: SessionStore, file: BinaryIO) -> int:
    pending = bytearray(json.dumps({"format": _FORMAT, "version": FORMAT_VERSION}).encode() + b"\n")
    total = 0
    async for entry in store.export_all():
        pending += _ENTRY.dump_json(entry) + b"\n"
        total += 1
        if len(pending) > _WRITE_BYTES:
            await asyncio.to_thread(file.write, pending)
            pending = bytearray()
    await asyncio.to_thread(_finish, file, bytes(pending) + _footer(total) + b"\n")
    return total


def _finish(file: BinaryIO, rest: bytes) -> None:
    file.write(rest)
    file.flush()
    os.fsync(file.fileno())


def _footer(total: int) -> bytes:
    return b'{"entries": %d}' % total


def _read(path: Path) -> Iterator[Saved]:
    try:
        with path.open("rb") as file:
            _check_header(path, file.readline(1000))
            for total, line in enumerate(file):
                if line.rstrip() == _footer(total) and not file.read(1000).strip():
                    return
                try:
                    yield _ENTRY.validate_json(line)
                except ValidationError:
                    raise StoreError(
                        f"{path} is damaged or cut short at line {total + 2}. Export it again."
                    ) from None
    except OSError as error:
        raise StoreError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    raise StoreError(f"{path} is cut short. Export it again.")


def _check_header(path: Path, line: bytes) -> None:
    try:
        header = json.loads(line)
    except ValueError:
        header = None
    if not isinstance(header, dict) or header.get("format") != _FORMAT:
        raise StoreError(f"{path} is not an export. Make one with `proteus-bot export FILE`.")
    if header.get("version") not in READABLE_VERSIONS:
        raise wrong_format(str(path), header.get("version"))
