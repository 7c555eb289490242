"""Lists the files of a knowledge folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from proteus_bot.errors import ConfigError

_HIDDEN = (".", "~$")  # the second is what Office calls its lock files
_LITTER = ("Thumbs.db", "desktop.ini", "__MACOSX")


class Entry(NamedTuple):
    path: str
    stamp: str
    """Changes when the file does."""


def scan(folder: Path, skipped: Path) -> dict[str, Entry]:
    """By path within the folder. A subfolder that cannot be listed is an entry, to be named."""
    root = os.path.realpath(folder)  # each time, since a deploy may point a link elsewhere
    try:
        return dict(_entries(root, "", Path(root), os.path.realpath(skipped)))
    except OSError as error:
        raise ConfigError(
            f"The knowledge folder {folder} cannot be read: {error.strerror}. Check its path."
        ) from None


def _entries(folder: str, prefix: str, root: Path, skipped: str) -> Iterator[tuple[str, Entry]]:
    with os.scandir(folder) as listing:
        children = [c for c in listing if not c.name.startswith(_HIDDEN) and c.name not in _LITTER]
    for child in children:
        source = prefix + os.fsencode(child.name).decode(errors="backslashreplace")
        try:
            if child.is_dir(follow_symlinks=False) and child.path != skipped:
                yield from _entries(child.path, f"{source}/", root, skipped)
            elif child.is_file() and not _leads_outside(child, root):
                stat = child.stat()
                stamp = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
                yield source, Entry(child.path, stamp)
        except OSError:
            yield source, Entry(child.path, "unlisted")


def _leads_outside(child: os.DirEntry[str], root: Path) -> bool:
    return child.is_symlink() and not Path(child.path).resolve().is_relative_to(root)
