"""Where indexes are kept: a private folder for each knowledge folder."""

import hashlib
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path


def user_cache() -> Path:
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or usual
    return Path(base, "proteus-bot")


def index_path(index_dir: Path, folder: Path) -> Path:
    """Makes a place for the folder's index, and removes those of folders that are gone."""
    indexes = index_dir / ".knowledge"  # hidden, so that it is never indexed itself
    place = indexes / hashlib.sha256(bytes(folder)).hexdigest()[:16]
    index_dir.mkdir(0o700, parents=True, exist_ok=True)
    indexes.mkdir(0o700, exist_ok=True)
    for note in indexes.glob("*/folder"):
        with suppress(OSError):
            if not Path(os.fsdecode(note.read_bytes())).exists():
                shutil.rmtree(note.parent)
    place.mkdir(exist_ok=True)
    if not (place / "folder").exists():
        (place / "folder").write_bytes(bytes(folder))
    return place / "index.sqlite"


def delete(index: Path) -> None:
    """A process that has it open goes on with its own copy."""
    for suffix in ("-wal", "-shm", ""):
        Path(f"{index}{suffix}").unlink(missing_ok=True)
