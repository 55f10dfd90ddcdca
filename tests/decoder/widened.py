"""After plugins/codecs/widened/README.md."""

import numpy as np

from .cursor import Array, Cursor, as_bytes, modes_seen, require, signed
from .entropy import read_block

BF16, F16, F32 = range(3)
NAMES = ["BF16", "F16", "F32"]
METHODS = ["palette", "integers", "levels", "affine", "rounded affine"]


def value_of(number: int, patterns: Array) -> Array:
    if number == F16:
        return patterns.astype(np.uint16).view(np.float16).astype(np.float32)
    return (patterns << (16 if number == BF16 else 0)).astype(np.uint32).view(np.float32)


def pattern_of(number: int, values: Array) -> Array:
    if number == F16:
        return values.astype(np.float16).view(np.uint16).astype(np.int64)
    bits = values.view(np.uint32).astype(np.int64)
    return bits if number == F32 else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16


def width_of(number: int) -> int:
    return 4 if number == F32 else 2


def block(cursor: Cursor, count: int, contexts: Array | None = None) -> Array:
    return read_block(cursor, count, contexts) if count else np.zeros(0, np.int64)


def patterns(cursor: Cursor, count: int, number: int) -> Array:
    rotated = np.zeros(count, np.int64)
    for byte in range(width_of(number)):
        rotated |= block(cursor, count) << 8 * byte
    return rotated >> 1 | (rotated & 1) << 8 * width_of(number) - 1


def floats(cursor: Cursor, count: int) -> Array:
    return value_of(F32, patterns(cursor, count, F32))


def terms(cursor: Cursor, name: str, superblock_of_group: Array) -> Array:
    count = int(superblock_of_group[-1]) + 1
    factors = floats(cursor, count) if cursor.varint() else np.zeros(count, np.float32)
    result = factors[superblock_of_group]
    plain = result == 0
    modes_seen.update(f"widened: {'plain' if one else 'factored'} {name}" for one in set(plain))
    result[~plain] *= signed(block(cursor, int((~plain).sum()))).astype(np.float32)
    result[plain] = floats(cursor, int(plain.sum()))
    return result


def predict(cursor: Cursor, number: int, method: int, group: Array, superblock: Array) -> Array:
    levels = floats(cursor, cursor.varint()) if method == 2 else None
    extents = block(cursor, len(superblock) if method < 2 else 0)
    if method == 0:
        palettes = patterns(cursor, int((extents + 1).sum()), number)
        starts = (extents + 1).cumsum() - extents - 1
        chosen: Array = palettes[starts[group] + block(cursor, len(group))]
        return chosen
    scales = terms(cursor, "scales", superblock)[group]
    offsets = terms(cursor, "offsets", superblock)[group] if method > 2 else None
    codes = block(cursor, len(group))
    if method == 1:
        modes_seen.update(["widened: integers past a byte"] if (extents != 128).any() else [])
        codes = (codes + extents[group]) % 256 - extents[group]
    products = scales * (codes.astype(np.float32) if levels is None else levels[codes])
    if method == 4:
        products = value_of(number, pattern_of(number, products))
    return pattern_of(number, products if offsets is None else products + offsets)


def fixed(cursor: Cursor, number: int, predicted: Array) -> Array:
    sign = 1 << 8 * width_of(number) - 1
    fixes = block(cursor, len(predicted), (predicted % sign == 0).astype(np.int64))
    require(fixes.max() <= 19, "fixes of at most 19")
    kinds = {"negations": fixes == 1, "steps": (fixes > 1) & (fixes < 19), "escapes": fixes == 19}
    modes_seen.update(f"widened: {name}" for name, where in kinds.items() if where.any())
    modes_seen.update(f"widened: {k} in {NAMES[number]}" for k in kinds if kinds[k].any())
    result = np.where(fixes > 1, predicted + fixes - 10, predicted ^ fixes * sign)
    result[fixes == 19] = patterns(cursor, int((fixes == 19).sum()), number)
    return np.asarray(result)


def decode(header: bytes, stream: bytes, size: int) -> bytes:
    cursor = Cursor(header)
    held, number, method, columns, line, group, phase = (cursor.varint() for _ in range(7))
    cursor.finish()
    modes_seen.update([f"widened: {METHODS[method]}", f"widened: {NAMES[number]} in {NAMES[held]}"])
    modes_seen.update(f"widened: {k}" for k, v in (("columns", columns), ("phase", phase)) if v)

    place = np.arange(size // width_of(held)) % line
    period = 256 if 256 % group == 0 else group
    layouts = {
        f"{NAMES[number]} by {METHODS[method]}": True,
        f"columns of {NAMES[number]} in {NAMES[held]}": columns,
        "one group": group == len(place),
        "groups that do not divide 256": period != 256,
        "groups of no power of two": group & group - 1,
        "lines that end within a group": (line + phase) % group,
        "several lines that end within a group": (line + phase) % group and line < len(place),
        "phase in columns": phase and columns,
        "phase within a group": phase % group,
        "phase in a period other than 256": phase and period != 256,
    }
    modes_seen.update(f"widened: {name}" for name in layouts if layouts[name])
    opens_group = (place == 0) | ((place + phase) % group == 0)
    opens_superblock = (place == 0) | ((place + phase) % period == 0)
    superblock = opens_superblock[opens_group].cumsum() - 1
    cursor = Cursor(stream)
    result = predict(cursor, number, method, opens_group.cumsum() - 1, superblock)
    if cursor.varint():
        result = fixed(cursor, number, result)
    else:
        modes_seen.add("widened: no fixes")
    cursor.finish()
    if held != number:
        result = pattern_of(F32, value_of(number, result))
    return as_bytes(result.reshape(columns, -1).T if columns else result, width_of(held))
