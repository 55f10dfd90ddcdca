"""Reading fields from bytes, and what all the modules share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# The variants of the format that have been decoded so far. The tests read it to learn what the
# golden archives cover.
modes_seen: set[str] = set()


class FormatError(Exception):
    pass


def require(condition: object, rule: str) -> None:
    if not condition:
        raise FormatError(f"expected {rule}")


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def as_array(data: bytes, dtype: str = "u1") -> Array:
    """Items are widened to 64 bits, so that arithmetic on them wraps only where it says so."""
    return np.frombuffer(data, dtype).astype(np.int64)


def as_bytes(values: Array, width: int = 1) -> bytes:
    return values.astype(f"<u{width}").tobytes()


def signed(values: Array) -> Array:
    return (values ^ 128) - 128


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    @property
    def left(self) -> int:
        return len(self.data) - self.at

    def take(self, size: int) -> bytes:
        require(0 <= size <= self.left, f"{size} more bytes")
        self.at += size
        return self.data[self.at - size : self.at]

    def uint(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def array(self, count: int, dtype: str = "u1") -> Array:
        return as_array(self.take(count * np.dtype(dtype).itemsize), dtype)

    def varint(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            byte = self.uint(1)
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise FormatError("expected a varint of at most 64 bits")

    def varints(self) -> list[int]:
        return [self.varint() for _ in range(self.varint())]

    def sized(self) -> bytes:
        return self.take(self.varint())

    def finish(self) -> None:
        require(self.left == 0, "nothing after the last field")
