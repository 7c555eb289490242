"""Results, answers and errors as JSON that names its own types, to come back as they were.

A flow gets the value that is read back even the first time, so that a replay cannot differ.
"""

import base64
import importlib
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, asdict, fields, is_dataclass
from datetime import datetime
from functools import lru_cache, reduce
from typing import Any
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from proteus_bot.documents.originals import as_sent
from proteus_bot.messaging.entries import SentFile
from proteus_bot.redaction import redact
from proteus_bot.sent import Attachment, collecting, knowing

MAX_VALUE_BYTES = 1 << 20
_SET, _PRIVATE = "(set)", "(private)"
_seen: WeakValueDictionary[str, type] = WeakValueDictionary()  # for classes that no import finds


def _ordered(base: Any) -> type:
    """A set's own order differs from one process to the next, and a replay's must not."""

    def made(cls: Any, items: Iterable[Any] = ()) -> Any:
        members = base.__new__(cls, order := list(items))
        members.order = order
        return members

    def in_order(members: Any) -> Iterator[Any]:
        kept = (item for item in members.order if item in members)
        return iter(dict.fromkeys([*kept, *base.__iter__(members)]))

    return type(
        base.__name__, (base,), {"__new__": made, "__iter__": in_order, "__module__": __name__}
    )


_COLLECTIONS: dict[str, Any] = {
    "tuple": tuple,
    "list": list,
    "set": _ordered(set),
    "frozenset": _ordered(frozenset),
}


class Values:
    def __init__(self, attach: Callable[[SentFile], Attachment]) -> None:
        self._attach = attach
        self._origins: dict[int, tuple[object, Any]] = {}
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
        if isinstance(error, ExceptionGroup):
            return json.dumps([error.message, [self.write_error(one) for one in error.exceptions]])
        if isinstance(error, ValidationError):
            return json.dumps(
                {error.title: [[e["type"], e["loc"], e["msg"]] for e in error.errors()]}
            )
        kept = {}
        for name, value in {"args": error.args, **vars(error)}.items():
            with suppress(TypeError):
                kept[name] = redact(self.write(value))
        kinds = [_path_of(kind) for kind in type(error).__mro__ if issubclass(kind, Exception)]
        return json.dumps([kinds, redact(str(error))[:10_000], kept])

    def read_error(self, text: str) -> Exception:
        """Of its own class, or else of the nearest that can be made."""
        match written := json.loads(text):
            case [str(message), inner]:
                return ExceptionGroup(message, [self.read_error(one) for one in inner])
            case dict():
                return _invalid(*written.popitem())
        kinds, message, kept = written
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
        if kind.__name__ in _COLLECTIONS and kind.__module__ in ("builtins", __name__):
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

    def stored_form(self, value: object) -> Any:
        """Of what has come out of the journal, at any depth. For anything else, None."""
        return self._origins.get(id(value), (None, None))[1]

    def _untagged(self, tagged: Any) -> Any:
        value = self._made_of(tagged)
        if isinstance(tagged, list):
            self._origins[id(value)] = value, tagged
        return value

    def _made_of(self, tagged: Any) -> Any:
        match tagged:
            case ["float", text]:
                return float(text)
            case ["bytes", text]:
                return base64.b64decode(text)
            case ["dict", pairs]:
                return {self._untagged(k): self._untagged(v) for k, v in pairs}
            case [name, items] if name in _COLLECTIONS:
                return _COLLECTIONS[name]([self._untagged(item) for item in items])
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
    if not is_dataclass(value):
        return None
    return {f.name: getattr(value, f.name) for f in fields(value)} | getattr(value, "__dict__", {})


def _built(kind: Any, members: dict[str, Any]) -> Any:
    """No validator runs again: one may change a value, or refuse a date that has since passed."""
    if issubclass(kind, BaseModel):
        were_set, private = members.pop(_SET), members.pop(_PRIVATE)
        value = kind.model_construct(were_set, **members)
        object.__setattr__(value, "__pydantic_private__", private or value.__pydantic_private__)
        names = list(kind.model_fields)
    else:
        value, names = object.__new__(kind), [field.name for field in fields(kind)]
        for field in (field for field in fields(kind) if field.name not in members):
            default = field.default if field.default_factory is MISSING else field.default_factory()
            members |= {} if default is MISSING else {field.name: default}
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


def _invalid(title: str, problems: list[Any]) -> ValidationError:
    errors = [
        InitErrorDetails(type=PydanticCustomError(kind, words), loc=tuple(place), input=None)
        for kind, place, words in problems
    ]
    return ValidationError.from_exception_data(title, errors, hide_input=True)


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
