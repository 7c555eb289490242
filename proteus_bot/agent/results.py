"""Turns what a tool returns into the text and the pictures that the model gets."""

from typing import Any

from pydantic_core import to_json

from proteus_bot.agent.pictures import Album, picture_type
from proteus_bot.chat import File


def text_of(value: Any, album: Album) -> str:
    """Each picture in the value goes to `album`, and leaves a note in its place."""
    try:
        plain = _without_files(value, album)
        if plain is None or isinstance(plain, str):
            return plain or "Done."
        if _is_text_with_files(value):
            return "\n".join(plain)
        return to_json(plain, fallback=str).decode()
    except (ValueError, RecursionError):  # the tool has run, so this must not read as a failure
        return repr(value)


def storable(text: str, limit: int) -> str:
    if len(text) > limit:
        text = f"{text[:limit]}\n[Cut: {len(text) - limit} more characters.]"
    return text.encode(errors="replace").decode()  # JSON cannot hold a lone surrogate


def _without_files(value: Any, album: Album) -> Any:
    match value:
        case str() | int() | float() | None:
            return value
        case dict():
            return {key: _without_files(member, album) for key, member in value.items()}
        case list() | tuple():
            return [_without_files(item, album) for item in value]
        case bytes() if kind := picture_type(value):
            return album.add(File("", value), kind)
        case File():
            return album.add(value, kind) if (kind := picture_type(value.data)) else _read(value)
    return value


def _is_text_with_files(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and all(isinstance(item, str | File) for item in value)
        and any(isinstance(item, File) for item in value)
    )


def _read(file: File) -> str:
    try:
        if not file.is_photo:
            return f"[File {file.name}]\n{file.data.decode()}"
    except UnicodeError:
        pass
    return f"[Left out: {file.name} is neither text nor a PNG, JPEG, GIF or WebP picture.]"
