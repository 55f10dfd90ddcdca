"""After plugins/codecs/packed-model/README.md."""

from bisect import bisect_right

import numpy as np

from .cursor import Array, Cursor, as_bytes, ceil_div, modes_seen, require
from .entropy import read_block
from .nibble_rans import read_nibbles, read_tables

NIBBLES = np.arange(16)
E2M1 = np.array([0, 20, 40, 60, 80, 120, 160, 240])
EIGHTHS = np.array([1024, 939, 861, 790, 724, 664, 609, 558])
ODDS = np.rint(2 ** (20 - np.arange(64) / 64)).astype(np.int64)

Term = tuple[int, Array, Array]  # The part of the class, a factor by its bucket, and one by nibble.


def join(nibbles: Array) -> bytes:
    return as_bytes(nibbles.ravel()[::2] + 16 * nibbles.ravel()[1::2])


def decode_spans(cursor: Cursor, size: int) -> bytes:
    spans, in_group = size // 128 * 8, cursor.varint()
    modes_seen.add(f"packed-model: spans in groups of {in_group}")
    tables = read_tables(cursor, 2 if in_group else 1)
    classes = np.zeros(spans, np.int64)
    if in_group:
        groups = np.arange(spans) // in_group
        classes = cursor.array(ceil_div(spans // in_group, 8))[groups // 8] >> groups % 8 & 1
    tail = cursor.take(size % 128)
    return join(read_nibbles(cursor.take(cursor.left), tables, classes.repeat(32))) + tail


def values_of(bits: int, order: int) -> Array:
    if order == 2:
        return np.concatenate([-E2M1[::-1], E2M1])
    return np.asarray((2 * np.arange(2**bits) - 2**bits + 1) * (16 if bits == 4 else 1))


def pick(first: int, last: int, count: int = 16) -> Array:
    return np.array([64 * (first <= n <= last) for n in range(count)])


def read_rows(cursor: Cursor, rows: int, length: int) -> Array:
    block = read_block(cursor, rows * length, np.arange(rows).repeat(length))
    return block.reshape(rows, length) - 128


class Model:
    def __init__(self, cursor: Cursor, size: int) -> None:
        self.bits, self.order, self.lanes, self.run = (cursor.varint() for _ in range(4))
        self.group, self.phase, self.low, self.high = (cursor.varint() for _ in range(4))
        self.mean_trust, self.spread_trust = cursor.varint(), cursor.varint()
        self.zero, self.usual, self.unit = cursor.varint() - 255, cursor.varint(), cursor.varint()
        self.steps = size * 8 // self.bits // self.lanes
        eighths = read_rows(cursor, 1, self.steps)[0] + 16
        self.narrowing = EIGHTHS[eighths % 8] >> eighths // 8
        gains = np.array([cursor.varint() for _ in range(cursor.varint())], np.int64)
        by_step, by_lane = (read_rows(cursor, len(gains), n) for n in (self.steps, self.lanes))
        self.factored = 8 * ((by_step.T * gains) @ by_lane).astype(np.int16).astype(np.int64)
        run = {1: "1", self.steps: "all steps"}.get(self.run, "a word")
        modes_seen.add(f"packed-model: {self.bits} bits in order {self.order}")
        modes_seen.add(f"packed-model: runs of {run}")
        modes_seen.add(f"packed-model: factors {min(len(gains), 1)}")

    def high_terms(self) -> list[Term]:
        values, levels = values_of(4, self.order) - self.zero, np.arange(24) - 14
        powers = abs(values) * (abs(values) + 128) >> 9
        terms = [(0, pick(0, 14, 15), pick(n, n)) for n in range(16)]
        terms += [(0, np.arange(15) - 7, values), (1, levels, powers)]
        terms += [(1, levels, abs(abs(values) - 3 * self.usual // 2)), (1, levels**2 // 4, powers)]
        peaks = pick(0, self.low >> self.bits - 4), pick(self.high >> self.bits - 4, 15)
        return terms + [(2, pick(w, w, 22), peak) for w in range(22) for peak in peaks]

    def low_terms(self) -> list[Term]:
        terms = [(1, pick(h, h), by) for h in range(16) for by in (NIBBLES, NIBBLES % 2 * 32)]
        terms += [(1, pick(end, end), pick(end, end)) for end in (0, 15)]
        for w in range(1, 23):
            terms.append((2, pick(w, w, 45), pick(0, self.low % 16)))
            terms.append((2, pick(w + 22, w + 22, 45), pick(self.high % 16, 15)))
        return terms


def read_ends(cursor: Cursor, terms: list[Term], sizes: tuple[int, int, int]) -> Array:
    """By the three parts of a class: 0, and where the slots of each nibble end."""
    sums = [np.zeros((size, 16), np.int64) for size in sizes]
    for part, by_bucket, by_nibble in terms:
        zigzag = cursor.varint()
        sums[part] += (~(zigzag // 2) if zigzag % 2 else zigzag // 2) * np.outer(
            by_bucket, by_nibble
        )
    logits = sums[0][:, None, None] + sums[1][:, None] + sums[2]
    below = logits.max(axis=-1, keepdims=True) - logits >> 10
    odds = (ODDS[below % 64] >> np.minimum(below // 64, 31)).cumsum(axis=-1)
    ends = (odds * ((4080 << 32) // odds[..., -1:] + 1) >> 32) + NIBBLES + 1
    return np.pad(ends, [(0, 0)] * 3 + [(1, 0)])


class Nibbles:
    def __init__(self, cursor: Cursor) -> None:
        self.states = cursor.array(8, "<u4").tolist()
        self.words = iter(cursor.array(cursor.left // 2, "<u2").tolist())

    def read(self, tables: Array) -> Array:
        nibbles = []
        for lane, ends in enumerate(tables.tolist()):
            quotient, slot = divmod(self.states[lane % 8], 4096)
            nibbles.append(n := bisect_right(ends, slot) - 1)
            state = quotient * (ends[n + 1] - ends[n]) + slot - ends[n]
            self.states[lane % 8] = state if state >= 1 << 16 else state << 16 | next(self.words)
        return np.array(nibbles)


def scaled(numbers: Array, gain: int) -> Array:
    return np.asarray(numbers * gain + 2048 >> 12)


def rate(seen: int) -> int:
    return 4096 // (min(seen, 1023) + 1)


def read_matrix(cursor: Cursor, m: Model) -> Array:
    highs = read_ends(cursor, m.high_terms(), (15, 24, 22))
    lows = read_ends(cursor, m.low_terms(), (1, 16, 45)) if m.bits == 8 else None
    nibbles, values, matrix = Nibbles(cursor), values_of(m.bits, m.order) - m.zero, []
    lane_spread = np.full(m.lanes, 128 * m.usual)
    for step, narrowing in enumerate(m.narrowing.tolist()):
        place = (step + m.phase) % m.group
        if step == 0 or place == 0:
            mean, spread, peaks = 0 * lane_spread, lane_spread, 0 * lane_spread
        centre = scaled(m.factored[step] + mean >> 6, m.unit * narrowing >> 8) + 7
        level = scaled(spread >> 6, min((14 << 19) // (m.usual * narrowing), 65535))
        watch = np.minimum(7 * peaks + min((m.group - place).bit_length() - 1, 6), 21)
        codes = nibbles.read(highs[centre.clip(0, 14), level.clip(0, 23), watch])
        if lows is not None:
            side = (codes == 0) * (1 + watch) + (codes == 15) * (23 + watch)
            codes = 16 * codes + nibbles.read(lows[0, codes, side])
        matrix.append(codes)
        error = (values[codes] * narrowing >> 1) - m.factored[step] - mean
        mean = mean + scaled(error, rate(place + m.mean_trust))
        spread = spread + scaled(abs(error) - spread, rate(place + m.spread_trust))
        lane_spread = lane_spread + scaled(abs(error) - lane_spread, rate(step + 64))
        peaks = peaks | (codes <= m.low) | 2 * (codes >= m.high)
    at_rest = set(nibbles.states) == {1 << 16} and next(nibbles.words, None) is None
    require(at_rest, "the matrix to end at rest")
    return np.array(matrix)


def decode_matrix(cursor: Cursor, size: int) -> bytes:
    model = Model(cursor, size)
    codes = read_matrix(cursor, model).reshape(-1, model.run, model.lanes).transpose(0, 2, 1)
    if model.order == 2:
        codes = np.where(codes < 8, 15 - codes, codes - 8)
    if model.order == 1:
        codes = codes ^ 2 ** (model.bits - 1)
    return join(codes) if model.bits == 4 else as_bytes(codes.ravel())


def decode(stream: bytes, size: int) -> bytes:
    cursor = Cursor(stream)
    method = cursor.varint()
    modes_seen.add(f"packed-model: method {method}")
    if method == 0:
        restored = as_bytes(read_block(cursor, size))
    else:
        restored = (decode_spans if method == 1 else decode_matrix)(cursor, size)
    cursor.finish()
    return restored
