"""After plugins/transforms/delta/README.md."""

from itertools import islice

import numpy as np

from .cursor import Array, Cursor, as_array, as_bytes, ceil_div, modes_seen, require
from .entropy import read_block, read_nibbles


def read_planes(cursor: Cursor, count: int, width: int) -> Array:
    return np.asarray(sum(read_block(cursor, count) << 8 * i for i in range(width)))


def read_selection(cursor: Cursor, count: int) -> Array:
    if not cursor.left:
        modes_seen.add("delta: no selection")
        return np.ones(count, bool)
    kinds = read_block(cursor, ceil_div(count, 64))
    modes_seen.update(f"delta: selection of kind {kind}" for kind in set(kinds.tolist()))
    masks = np.zeros((len(kinds), 8), np.uint8)
    masks[kinds == 1] = 255
    masks[kinds == 2] = read_block(cursor, 8 * int((kinds == 2).sum())).reshape(-1, 8)
    return np.unpackbits(masks, count=count, bitorder="little").astype(bool)


def read_grid(header: bytes, moves: Cursor, rest: Cursor, escapes: Cursor, base: Array) -> Array:
    _, width, mantissa, zeros, packing = header
    modes_seen.add(f"delta: grid of width {width}, mantissa {mantissa}, zeros {zeros}")
    modes_seen.add(f"delta: packing {packing}")
    n, sign_place = len(base), 8 * width - 1 - zeros
    floors = read_block(moves, ceil_div(n, 256)).repeat(256)[:n]
    negative, magnitude = np.divmod(base >> zeros, 1 << sign_place)
    exponent = np.maximum(magnitude >> mantissa, 1)
    if packing == 0:
        symbols, bias = read_nibbles(moves, n), 8
    else:
        contexts = np.clip(exponent - floors, 0, 7) if packing == 2 else None
        symbols, bias = read_block(moves, n, contexts), 128
    steps = magnitude - (np.minimum(exponent, floors) - 1 << mantissa)
    steps >>= np.maximum(floors - exponent, 0)
    points = (np.where(negative, -1 - steps, steps) + symbols - bias).astype(np.int32)

    values = np.empty_like(base)
    values[symbols == 0] = read_planes(escapes, escapes.varint(), width)
    modes_seen.add(f"delta: escapes {int((symbols == 0).any())}")
    bits = (bit for _ in range(rest.left) for bit in f"{rest.uint(1):08b}")
    for i in np.flatnonzero(symbols).tolist():
        point, floor = int(points[i]), int(floors[i])
        distance = -1 - point if point < 0 else point
        length = min(max(mantissa + 1 - max(distance, 1).bit_length(), 0), floor - 1)
        start = (max(distance, 1) << length) + (floor - 1 - length << mantissa)
        if distance == 0:
            length = min(start.bit_length() - 1, mantissa + 2)
            start -= 1 << length
        below = int("0" + "".join(islice(bits, length)), 2)
        values[i] = ((point < 0) << sign_place | start + below) << zeros
    return values


def decode(header: bytes, streams: list[bytes], base: bytes) -> bytes:
    method, width = header[:2]
    require(method <= 2 and width in (1, 2, 4), "a known method and width")
    modes_seen.add(f"delta: {['xor', 'subtraction', 'grid'][method]} of width {width}")
    selection, moves, remainders, escapes = cursors = [Cursor(stream) for stream in streams]
    values = as_array(base, f"<u{width}")
    chosen = read_selection(selection, len(values))
    if method == 2:
        values[chosen] = read_grid(header, moves, remainders, escapes, values[chosen])
    else:
        old = as_array(as_bytes(values[chosen], width))
        change = as_array(as_bytes(read_planes(moves, int(chosen.sum()), width), width))
        values[chosen] = as_array(as_bytes(old + change if method else old ^ change), f"<u{width}")
    for cursor in cursors:
        cursor.finish()
    return as_bytes(values, width)
