"""After plugins/support/nibble-rans/README.md."""

import numpy as np

from . import ggml
from .cursor import Array, Cursor, ceil_div, require
from .entropy import read_block

Table = list[tuple[int, int, int]]
HOLE: Table = [(0, 256, slot) for slot in range(256)]


def read_tables(cursor: Cursor, count: int) -> list[Table]:
    """For each class and slot: the nibble, its frequency, and the slot's rank among its slots."""
    changed = ggml.unpack(cursor.array(ceil_div(count, 8)), 1, 1)[:count] == 1
    changes = np.zeros((count, 15), np.int64)
    changes[changed] = read_block(cursor, 15 * int(changed.sum())).reshape(-1, 15)
    tables = []
    for first in ((16 + changes.cumsum(axis=0)) % 256).tolist():
        require(0 < sum(first) < 256, "frequencies that add up")
        frequencies = enumerate([*first, 256 - sum(first)])
        tables.append([(nibble, f, rank) for nibble, f in frequencies for rank in range(f)])
    return tables


def read_nibbles(stream: bytes, tables: list[Table], classes: Array, wide: bool = True) -> Array:
    ways, carried = (128, min(512, classes.size)) if wide else (64, 0)
    cursor = Cursor(stream)
    words = iter(cursor.array((cursor.left - 4 * ways) // 2, "<u2").tolist())
    states = cursor.array(ways, "<u4").tolist()
    cursor.finish()
    nibbles = []
    coded = classes.ravel()[: classes.size - carried]
    for pair, (first, second) in enumerate(coded.reshape(-1, 2).tolist()):
        state = states[pair % ways]
        n0, f0, r0 = tables[first][state & 255]
        n1, f1, r1 = tables[second][state >> 8 & 255]
        state = ((state >> 16) * f1 + r1) * f0 + r0
        states[pair % ways] = state if state >= 1 << 16 else state << 16 | next(words)
        nibbles += [n0, n1]
    for e in range(coded.size, classes.size):
        shift = (classes.size - 1 - e) // 256 * 8 + e % 2 * 4
        nibbles.append(states[e // 2 % ways] >> shift & 15)
        states[e // 2 % ways] -= nibbles[e] << shift
    require(set(states) == {1 << 16} and next(words, None) is None, "the nibbles to end at rest")
    return np.array(nibbles).reshape(classes.shape)
