"""Results, answers and errors as JSON that names its own types, to come back as they were.

A flow gets the value that is read back even the first time, so that a replay cannot differ.
"""

import base64
import importlib
import json
import math
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, fields, is_dataclass
from datetime import datetime
from functools import lru_cache, reduce
from typing import Any
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

from pydantic import BaseModel, TypeAdapter

from proteus_bot.documents.originals import as_sent
from proteus_bot.messaging.entries import SentFile
from proteus_bot.redaction import redact
from proteus_bot.sent import Attachment, collecting, knowing

MAX_VALUE_BYTES = 1 << 20
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "list": list}
_SET, _PRIVATE = "(set)", "(private)"
_seen: WeakValueDictionary[str, type] = WeakValueDictionary()  # for classes that no import finds


class Values:
    def __init__(self, attach: Callable[[SentFile], Attachment]) -> None:
        self._attach = attach
        self.namespace: Mapping[str, Any] = {}
        """That of the flow's module, which has another name when it is run as a script."""

    def write(self, value: object) -> str:
        """Raises a `TypeError` that says why it would not come back."""
        try:
            with collecting() as files, knowing(files):
                tagged = self._tagged(value)
            text = json.dumps(
                [tagged, {n: asdict(as_sent(f)) for n, f in files.items()}] if files else [tagged]
            )
        except Exception as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise TypeError(
                f"A flow cannot keep this {type(value).__name__} ({cause}). Return plain values, "
                "dataclasses or pydantic models."
            ) from None
        if len(text) > MAX_VALUE_BYTES:
            raise TypeError(
                f"A flow keeps values of up to {MAX_VALUE_BYTES >> 20} MB. Return an id."
            )
        return text

    def read(self, text: str) -> Any:
        """Raises if a deploy has removed or changed a class."""
        match json.loads(text):
            case [tagged, files]:
                with knowing({n: self._attach(SentFile(**f)) for n, f in files.items()}):
                    return self._untagged(tagged)
            case [tagged]:
                return self._untagged(tagged)

    def write_error(self, error: Exception) -> str:
        """With those of its arguments and attributes that can be kept."""
        kept = {}
        for name, value in {"args": error.args, **vars(error)}.items():
            with suppress(TypeError):
                kept[name] = redact(self.write(value))
        kinds = [_path_of(kind) for kind in type(error).__mro__ if issubclass(kind, Exception)]
        return json.dumps([kinds, redact(str(error))[:10_000], kept])

    def read_error(self, text: str) -> Exception:
        """Of its own class, or else of the nearest that can be made."""
        kinds, message, kept = json.loads(text)
        values = {}
        for name, value in kept.items():
            with suppress(Exception):
                values[name] = self.read(value)
        args = values.pop("args", (message,))
        for path in kinds:
            with suppress(Exception):
                return _revived(self._class_at(path), args, values, message)
        return Exception(message)

    def _tagged(self, value: Any) -> Any:
        """JSON's scalars stand as they are, and all else as a list that begins with its type."""
        kind: Any = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is float:
            return ["float", repr(value)]
        if kind is bytes:
            return ["bytes", base64.b64encode(value).decode()]
        if kind in _COLLECTIONS.values():
            return [kind.__name__, [self._tagged(item) for item in value]]
        if isinstance(value, dict):
            return ["dict", [[self._tagged(k), self._tagged(v)] for k, v in value.items()]]
        if kind is datetime and isinstance(value.tzinfo, ZoneInfo):
            return ["zoned", [value.isoformat(), value.tzinfo.key]]
        if (members := _members_of(value)) is not None:
            return [_path_of(kind), {name: self._tagged(one) for name, one in members.items()}]
        adapter = _adapter(kind)
        written = adapter.dump_json(
            value, round_trip=True, by_alias=True, warnings="error"
        ).decode()
        if adapter.validate_json(written) != value:
            raise ValueError("it is not the same when it is read back")
        return [_path_of(kind), written]

    def _untagged(self, tagged: Any) -> Any:
        match tagged:
            case ["float", text]:
                return float(text)
            case ["bytes", text]:
                return base64.b64decode(text)
            case ["dict", pairs]:
                return {self._untagged(k): self._untagged(v) for k, v in pairs}
            case [name, items] if name in _COLLECTIONS:
                return _COLLECTIONS[name](map(self._untagged, items))
            case ["zoned", [moment, zone]]:
                return datetime.fromisoformat(moment).astimezone(ZoneInfo(zone))
            case [path, dict(members)]:
                return _built(
                    self._class_at(path), {k: self._untagged(v) for k, v in members.items()}
                )
            case [path, written]:
                return _adapter(self._class_at(path)).validate_json(written)
        return tagged

    def _class_at(self, path: str) -> Any:
        module, _, name = path.partition(":")
        first, *inner = name.split(".")
        with suppress(KeyError, AttributeError):
            return reduce(getattr, [first, *inner], sys.modules[module])
        if path in _seen:
            return _seen[path]
        if first in self.namespace:
            return reduce(getattr, inner, self.namespace[first])
        return reduce(getattr, [first, *inner], importlib.import_module(module))


def _members_of(value: Any) -> dict[str, Any] | None:
    """Of a model or a dataclass."""
    if isinstance(value, BaseModel):
        return {**dict(value), _SET: value.model_fields_set, _PRIVATE: value.__pydantic_private__}
    return {f.name: getattr(value, f.name) for f in fields(value)} if is_dataclass(value) else None


def _built(kind: Any, members: dict[str, Any]) -> Any:
    """No validator runs again: one may change a value, or refuse a date that has since passed."""
    if issubclass(kind, BaseModel):
        were_set, private = members.pop(_SET), members.pop(_PRIVATE)
        value = kind.model_construct(were_set, **members)
        object.__setattr__(value, "__pydantic_private__", private or value.__pydantic_private__)
        names = list(kind.model_fields)
    else:
        value, names = object.__new__(kind), [field.name for field in fields(kind)]
        for name, member in members.items():
            object.__setattr__(value, name, member)
    for name in names:
        getattr(value, name)  # a deploy may have added one with no default
    return value


def _path_of(kind: type) -> str:
    _seen[path := f"{kind.__module__}:{kind.__qualname__}"] = kind
    return path


@lru_cache(maxsize=256)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _revived(kind: Any, args: tuple[Any, ...], values: dict[str, Any], message: str) -> Exception:
    """Its own `__init__` may take anything, and its `__str__` need what could not be kept."""

    def made(kind: Any) -> Exception:
        error: Exception = kind(*args) if kind.__module__ == "builtins" else kind.__new__(kind)
        error.args = args
        vars(error).update(values)
        return error

    with suppress(Exception):
        if str(error := made(kind)) == message:
            return error
    return made(type(kind.__name__, (kind,), {"__str__": lambda self: message}))
