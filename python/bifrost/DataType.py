"""Bifrost's data types, whose names count the bits of each real component."""

import functools
import re
from typing import Any, TypeAlias

import numpy as np

ci4 = np.dtype([("re_im", np.uint8)])
ci8 = np.dtype([("re", np.int8), ("im", np.int8)])
ci16 = np.dtype([("re", np.int16), ("im", np.int16)])
ci32 = np.dtype([("re", np.int32), ("im", np.int32)])
ci64 = np.dtype([("re", np.int64), ("im", np.int64)])
cf16 = np.dtype([("re", np.float16), ("im", np.float16)])

_Parts: TypeAlias = tuple[str, int, int]

_RECORDS = {
    ("ci", 4): ci4,
    ("ci", 8): ci8,
    ("ci", 16): ci16,
    ("ci", 32): ci32,
    ("ci", 64): ci64,
    ("cf", 16): cf16,
}
_LETTERS = "iuf"
_COMPLEX_BIT = 1 << 20
_NAME = re.compile(r"(c?[iuf])(\d+)(?:\[(\d+)\])?")


def _exists(kind: str, nbit: int, veclen: int) -> bool:
    widths = (16, 32, 64) if kind.endswith("f") else (1, 2, 4, 8, 16, 32, 64)
    return kind.removeprefix("c") in tuple(_LETTERS) and nbit in widths and 1 <= veclen <= 256


@functools.lru_cache(maxsize=256)
def _parts_of_numpy(dtype: np.dtype[Any]) -> _Parts:
    dtype = dtype.newbyteorder("=")
    if dtype.names is None:
        if dtype.kind == "c":
            return "cf", 4 * dtype.itemsize, 1
        return "u" if dtype.kind == "b" else dtype.kind, 8 * dtype.itemsize, 1
    if dtype.names == ("re_im",):
        return "ci", 4 * dtype.itemsize, 1
    if dtype.names and dtype == np.dtype([(name, dtype[0]) for name in dtype.names]):
        kind, nbit, _ = _parts_of_numpy(dtype[0])
        if dtype.names == ("re", "im"):
            return "c" + kind, nbit, 1
        if dtype.names == tuple(f"f{i}" for i in range(len(dtype.names))):
            return kind, nbit, len(dtype.names)
    return "", 0, 0


def _parts_of(t: Any) -> _Parts:
    if isinstance(t, DataType):
        return t._parts
    if isinstance(t, tuple):
        kind, nbit, veclen = t
        return kind, nbit, veclen
    if isinstance(t, int):
        letter = _LETTERS[t >> 8 & 15 :][:1]
        return ("c" if t & _COMPLEX_BIT else "") + letter, t & 255, (t >> 12 & 255) + 1
    if isinstance(t, str) and (match := _NAME.fullmatch(t)):
        return match[1], int(match[2]), int(match[3] or 1)
    try:
        return _parts_of_numpy(np.dtype(t))
    except TypeError:
        return "", 0, 0


@functools.lru_cache(maxsize=256)
def _numpy_form(kind: str, nbit: int, veclen: int) -> np.dtype[Any]:
    if veclen > 1:
        return np.dtype([(f"f{i}", _numpy_form(kind, nbit, 1)) for i in range(veclen)])
    if (kind, nbit) in _RECORDS:
        return _RECORDS[kind, nbit]
    if kind == "cf":
        return np.dtype(f"c{nbit // 4}")
    if nbit < 8:
        return np.dtype(np.uint8 if "u" in kind else np.int8)
    real = np.dtype(f"{kind[-1]}{nbit // 8}")
    return np.dtype([("re", real), ("im", real)]) if kind == "cu" else real


class DataType:
    """From a name such as 'ci8', a NumPy type, a numeric code, or (kind, nbit, veclen)."""

    __slots__ = ("_parts",)

    def __init__(self, t: Any = "f32") -> None:
        self._parts = _parts_of(t)
        if not _exists(*self._parts):
            raise TypeError(
                f"there is no data type {t!r}: use i or u with 1 to 64 bits, or f with 16, 32 or "
                "64, and c in front for complex (such as ci8)"
            )

    def __str__(self) -> str:
        kind, nbit, veclen = self._parts
        return f"{kind}{nbit}" + (f"[{veclen}]" if veclen > 1 else "")

    _as_text = __str__

    def __repr__(self) -> str:
        return f"DataType('{self}')"

    def __eq__(self, other: object) -> bool:
        return other is not None and self._parts == _parts_of(other)

    def __hash__(self) -> int:
        return hash(str(self))

    @property
    def kind(self) -> str:
        return self._parts[0]

    @property
    def nbit(self) -> int:
        """Of one real component."""
        return self._parts[1]

    @property
    def veclen(self) -> int:
        return self._parts[2]

    @property
    def is_complex(self) -> bool:
        return self.kind.startswith("c")

    @property
    def is_real(self) -> bool:
        return not self.is_complex

    @property
    def is_signed(self) -> bool:
        return not self.kind.endswith("u")

    @property
    def is_floating_point(self) -> bool:
        return self.kind.endswith("f")

    @property
    def is_integer(self) -> bool:
        return not self.is_floating_point

    @property
    def is_packed(self) -> bool:
        """Whether NumPy has no type for it, so that arrays hold it as plain bytes."""
        return self.nbit < 8 and self._parts[:2] not in _RECORDS

    @property
    def itemsize_bits(self) -> int:
        return self.nbit * (2 if self.is_complex else 1) * self.veclen

    @property
    def itemsize(self) -> int:
        if self.itemsize_bits % 8:
            raise ValueError(f"an element of {self} has {self.itemsize_bits} bits, not whole bytes")
        return self.itemsize_bits // 8

    def as_numpy_dtype(self) -> np.dtype[Any]:
        return _numpy_form(*self._parts)

    def as_BFdtype(self) -> int:
        code = self.nbit | _LETTERS.index(self.kind[-1]) << 8 | (self.veclen - 1) << 12
        return code | (_COMPLEX_BIT if self.is_complex else 0)

    def as_real(self) -> "DataType":
        return DataType((self.kind[-1], self.nbit, self.veclen))

    def as_complex(self) -> "DataType":
        return DataType(("c" + self.kind[-1], self.nbit, self.veclen))

    def as_integer(self, nbit: int | None = None) -> "DataType":
        return DataType((self.kind.replace("f", "i"), nbit or self.nbit, self.veclen))

    def as_nbit(self, nbit: int) -> "DataType":
        return DataType((self.kind, nbit, self.veclen))

    def as_vector(self, veclen: int) -> "DataType":
        return DataType((self.kind, self.nbit, veclen))

    def as_floating_point(self) -> "DataType":
        if self.is_floating_point:
            return self
        return DataType((self.kind[:-1] + "f", 32 if self.nbit <= 24 else 64, self.veclen))
