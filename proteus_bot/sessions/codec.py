"""Dataclasses to and from the bytes that the store keeps."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

T = TypeVar("T")


class Codec(Generic[T]):
    """The JSON form of one stored type.

    `sparse` leaves out fields that have their default value. `upgrade` turns an older format's JSON
    into today's, and is tried only on what does not fit today's shape.
    """

    def __init__(
        self, shape: Any, *, sparse: bool = False, upgrade: Callable[[Any], Any] | None = None
    ) -> None:
        self._shape, self._sparse, self._upgrade = shape, sparse, upgrade

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._shape)  # built on first use, to keep start-up short

    def encode(self, value: T) -> bytes:
        return self._adapter.serializer.to_json(value, exclude_defaults=self._sparse)

    def decode(self, data: bytes) -> T:
        """Raises `ValueError`."""
        try:
            value: T = self._adapter.validator.validate_json(data)
        except ValidationError as unfit:
            if self._upgrade is None:
                raise
            try:
                upgraded = self._upgrade(from_json(data))
            except (LookupError, TypeError):  # it is of no older format either
                raise unfit from None
            value = self._adapter.validate_json(to_json(upgraded))
        return value
