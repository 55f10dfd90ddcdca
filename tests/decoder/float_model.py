"""After plugins/codecs/float-model/README.md."""

import numpy as np

from . import leaning
from .cursor import Array, Cursor, as_array, as_bytes, ceil_div, modes_seen, require, signed
from .entropy import read_block, read_nibbles

TYPES = ["e4m3", "e5m2", "f16", "bf16", "f32"]
WIDTHS = dict(zip(TYPES, [1, 1, 2, 2, 4], strict=True))
METHODS = ["stored", "planes", "ranks", "contexts", "fine ranks", "leaning"]


def decode(version: int, header: bytes, stream: bytes, size: int) -> bytes:
    types, method_number = header
    chunk, coded, method = TYPES[types >> 4], TYPES[types & 15], METHODS[method_number]
    modes_seen.update({f"float-model: {coded} by {method}", f"float-model: {chunk} as {coded}"})
    require(method != "fine ranks" or (version, chunk) == (2, "e4m3"), "a method of its version")
    require(method != "leaning" or (version == 2 and WIDTHS[chunk] > 1), "a method of its version")
    cursor, count = Cursor(stream), size // WIDTHS[chunk]
    if method == "stored":
        numbers = cursor.array(count, f"<u{WIDTHS[coded]}")
    elif method == "planes":
        numbers = read_planes(cursor, coded, count)
    else:
        numbers = read_modelled(cursor, coded, count, method)
    cursor.finish()
    return as_bytes(widen(numbers, coded, chunk), WIDTHS[chunk])


def widen(numbers: Array, coded: str, chunk: str) -> Array:
    if coded == chunk:
        return numbers
    if (coded, chunk) == ("bf16", "f32"):
        return numbers << 16
    with np.errstate(invalid="ignore"):
        if (coded, chunk) == ("f16", "f32"):
            values = np.frombuffer(as_bytes(numbers, 2), "<f2")
            nans = numbers >> 15 << 31 | 0x7F800000 | (numbers & 1023) << 13
            return np.where(np.isnan(values), nans, as_array(values.astype("<f4").tobytes(), "<u4"))
        require((coded, chunk) == ("bf16", "f16"), "a known pair of types")
        values = np.frombuffer(as_bytes(numbers << 16, 4), "<f4")
        nans = numbers & 0x8000 | 0x7C00 | (numbers & 127) << 3
        return np.where(np.isnan(values), nans, as_array(values.astype("<f2").tobytes(), "<u2"))


def read_planes(cursor: Cursor, coded: str, count: int) -> Array:
    width = WIDTHS[coded]
    if width == 1:
        return read_block(cursor, count)
    lowest = cursor.uint(1)
    numbers = read_block(cursor, count)
    contexts = np.clip((numbers >> (3 if coded == "f16" else 0)) - lowest, 0, 15)
    for _ in range(width - 1):
        numbers = numbers << 8 | read_block(cursor, count, contexts)
    top, rest = np.divmod(numbers, 1 << 8 * width - 16)
    return np.asarray((top >> 1 | (top & 1) << 15) << 8 * width - 16 | rest)


def read_fields(cursor: Cursor, n: int, bits: int) -> Array:
    groups = cursor.array(n * bits // 8).reshape(-1, bits, 32)
    integers = (groups << 8 * np.arange(bits)[:, None]).sum(axis=1, keepdims=True)
    return np.ravel(integers >> bits * np.arange(8)[:, None] & (1 << bits) - 1)


def read_factors(cursor: Cursor, name: str, height: int, width: int) -> list[Array]:
    products = []
    for _ in range(cursor.varint()):
        modes_seen.add(f"float-model: {name}")
        gain = cursor.uint(1)
        first, second = signed(read_block(cursor, height)), signed(read_block(cursor, width))
        products.append(gain * np.outer(first, second).ravel())
    return products


def value(products: list[Array], n: int, times: int = 1) -> Array:
    return times * sum((product[:n] for product in products), np.zeros(n, np.int64)) >> 8 & 255


def fine_residuals(pairs: Array, stored: Array, order: Array) -> Array:
    first, swapped = pairs & 0x78 | stored & 0x87, pairs & 0x87 | stored & 0x78
    second = (swapped << 4 | swapped >> 4) % 256
    residual = np.hstack([first.reshape(-1, 128), second.reshape(-1, 128)]).ravel()
    entry = order[residual >> 1 & 64 | residual & 63]
    return np.where(residual & 64, (entry & 64) << 1 | 64 | entry & 63, residual)


def read_modelled(cursor: Cursor, coded: str, count: int, method: str) -> Array:
    ranks = method == "ranks"
    n, number_type = count - count % 256, f"<u{WIDTHS[coded]}"
    wide = coded in ("bf16", "f32")
    parts = [cursor.array(n) for _ in range({"f16": 1, "f32": 2}.get(coded, 0))]
    if ranks and wide:
        spare = cursor.array(n)
    elif ranks:
        fields = read_fields(cursor, n, 3)
        spare = (fields & 1) << 7 | fields >> 1
    elif method == "fine ranks":
        spare = cursor.array(n // 2)
    elif wide:
        spare = read_fields(cursor, n, 5) << 2
    last = cursor.array(count - n, number_type)
    window, width = cursor.uint(1), cursor.varint()
    height = ceil_div(n, width)
    scale = np.add.outer(read_block(cursor, height), read_block(cursor, width)).ravel()[:n]

    if ranks:
        order = cursor.array(64)
        symbols = np.zeros(n, np.int64)
        has_short_codes = cursor.varint()
        modes_seen.add(f"float-model: short codes {has_short_codes}")
        if has_short_codes:
            shorts = np.ravel(cursor.array(n // 4).reshape(-1, 1, 32) >> np.c_[0:8:2] & 3)
            symbols = np.where(shorts, 12 + shorts, 0)
        exceptions = Cursor(cursor.sized())
        symbols[symbols == 0] = read_nibbles(cursor, cursor.varint())
        residual = symbols << 2 | spare & 0x83
        entry = order[residual >> 2 & 32 | residual & 31]
        lead = scale + np.where(residual & 32, (entry & 32) << 2 | 32 | entry & 31, residual)
    elif method == "fine ranks":
        order = cursor.array(128)
        exceptions = Cursor(cursor.sized())
        lead = scale + fine_residuals(read_block(cursor, n // 2), spare, order)
    else:
        last_class = cursor.uint(1)
        scale = (scale + value(read_factors(cursor, "spreads", height, width), n)) % 256
        means = read_factors(cursor, "means", height, width)
        exceptions = Cursor(cursor.sized())
        if method == "leaning":
            lead = leaning.read_leads(
                cursor, scale, value(means, n, 2) if means else None, last_class
            )
        else:
            mean = value(means, n)
            contexts = 4 * np.minimum(np.minimum(mean, 255 - mean), last_class) + (scale >> 1 & 3)
            residual = read_block(cursor, n, contexts)
            lead = (scale >> 3 << (3 if coded == "e4m3" else 2)) + (mean & 128) + residual

    if wide:
        parts += [lead << 5 | spare >> 2 & 31, (lead & 128 | lead >> 3 & 15) + window]
    else:
        parts += [lead]
    numbers = np.sum([part % 256 << 8 * i for i, part in enumerate(parts)], axis=0)
    at = -1
    while exceptions.left:
        modes_seen.add("float-model: exceptions")
        at += exceptions.varint() + 1
        numbers[at] = exceptions.uint(WIDTHS[coded])
    if last.size:
        modes_seen.add("float-model: last numbers")
    return np.concatenate([numbers, last])
