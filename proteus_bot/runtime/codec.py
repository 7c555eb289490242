"""Dataclasses to and from the bytes that the store keeps."""

from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


class Codec(Generic[T]):
    def __init__(self, shape: Any, *, sparse: bool = False) -> None:
        """`sparse` leaves out fields that have their default value."""
        self._shape, self._sparse = shape, sparse

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._shape)  # built on first use, to keep start-up short

    def encode(self, value: T) -> bytes:
        return self._adapter.serializer.to_json(value, exclude_defaults=self._sparse)

    def decode(self, data: bytes) -> T:
        value: T = self._adapter.validator.validate_json(data)
        return value
