"""R's own serialization format, for vectors and lists with attributes.

It is exact where the converters of rpy2 and reticulate corrupt missing values, and R needs no
package to read or write it. This is version 2 in native byte order, as described in the manual
R Internals, section "Serialization Formats".
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

LOGICAL, INTEGER, DOUBLE, CHARACTER, LIST, RAW, NULL = 10, 13, 14, 16, 19, 24, 254
NA_INTEGER = -(2**31)
NA_DOUBLE = np.uint64(0x7FF00000000007A2).view(np.float64)

_SYMBOL, _PAIR, _STRING, _REFERENCE = 1, 2, 9, 255
_HAS_CLASS, _HAS_ATTRIBUTES, _HAS_TAG, _UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
_DTYPES = {LOGICAL: "i4", INTEGER: "i4", DOUBLE: "f8", RAW: "u1"}
_INT = struct.Struct("=i")
_HEADER = b"B\n" + struct.pack("=3i", 2, 0x040200, 0x020300)


@dataclass(frozen=True, eq=False)
class Vector:
    """An R value. `values` is an array, or a list of strings (None for NA) or of vectors."""

    kind: int
    values: Any = ()
    attributes: dict[str, Vector] = field(default_factory=dict)

    def strings(self, attribute: str) -> list[str]:
        """A character attribute, which is empty if it is absent."""
        return self.attributes[attribute].values if attribute in self.attributes else []

    def fields(self) -> dict[str, Vector]:
        """The items of a named list."""
        return dict(zip(self.strings("names"), self.values, strict=True))


def characters(*strings: str | None) -> Vector:
    return Vector(CHARACTER, list(strings))


def named_list(items: dict[str, Vector], *classes: str) -> Vector:
    attributes = {"names": characters(*items)}
    if classes:
        attributes["class"] = characters(*classes)
    return Vector(LIST, list(items.values()), attributes)


def read(message: Any) -> Vector:
    """The value in `serialize(value, NULL, xdr = FALSE, version = 2)`. Arrays share its memory."""
    return _Reader(memoryview(message)[len(_HEADER) :]).vector()


def write(vector: Vector) -> bytearray:
    """The bytes that R's `unserialize` turns into this value."""
    return bytearray().join([_HEADER, *_pieces(vector)])


class _Reader:
    def __init__(self, message: memoryview) -> None:
        self.message, self.at = message, 0
        self.symbols: list[str] = []

    def take(self, size: int) -> memoryview:
        self.at += size
        return self.message[self.at - size : self.at]

    def integer(self) -> int:
        return _INT.unpack(self.take(4))[0]

    def string(self) -> str | None:
        _, size = self.integer(), self.integer()
        return None if size < 0 else str(self.take(size), "utf-8", "backslashreplace")

    def symbol(self) -> str:
        flags = self.integer()
        if flags & 0xFF == _REFERENCE:
            return self.symbols[(flags >> 8) - 1]
        self.symbols.append(str(self.string()))
        return self.symbols[-1]

    def vector(self) -> Vector:
        flags = self.integer()
        kind = flags & 0xFF
        if kind == NULL:
            return Vector(NULL)
        values: Any
        if kind in _DTYPES:
            dtype = np.dtype(_DTYPES[kind])
            values = np.frombuffer(self.take(self.integer() * dtype.itemsize), dtype)
        else:
            item = {CHARACTER: self.string, LIST: self.vector}[kind]
            values = [item() for _ in range(self.integer())]
        attributes = {}
        while flags & _HAS_ATTRIBUTES and self.integer() != NULL:
            name = self.symbol()
            attributes[name] = self.vector()
        return Vector(kind, values, attributes)


def _pieces(vector: Vector) -> Iterator[Any]:
    has_attributes = _HAS_ATTRIBUTES * bool(vector.attributes)
    yield _INT.pack(vector.kind | has_attributes | _HAS_CLASS * ("class" in vector.attributes))
    if vector.kind == NULL:
        return
    yield _INT.pack(len(vector.values))
    if vector.kind == LIST:
        for item in vector.values:
            yield from _pieces(item)
    elif vector.kind == CHARACTER:
        yield b"".join(map(_string, vector.values))
    else:
        yield np.ascontiguousarray(vector.values, _DTYPES[vector.kind]).data
    for name, value in vector.attributes.items():
        yield _INT.pack(_PAIR | _HAS_TAG) + _INT.pack(_SYMBOL) + _string(name)
        yield from _pieces(value)
    if has_attributes:
        yield _INT.pack(NULL)


@lru_cache(maxsize=4096)
def _string(text: str | None) -> bytes:
    if text is None:
        return _INT.pack(_STRING) + _INT.pack(-1)
    # An R string can't hold a NUL.
    encoded = text.replace("\0", r"\0").encode(errors="backslashreplace")
    return _INT.pack(_STRING | _UTF8) + _INT.pack(len(encoded)) + encoded
