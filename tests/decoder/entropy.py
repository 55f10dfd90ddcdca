"""The entropy coder's block, after plugins/support/entropy/README.md."""

import numpy as np

from .cursor import Array, Cursor, modes_seen, require


class Bits:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.pending = 1  # The unread bits of a byte, below a marker.

    def bit(self) -> int:
        if self.pending == 1:
            self.pending = 256 | self.cursor.uint(1)
        self.pending, bit = divmod(self.pending, 2)
        return bit

    def number(self, k: int = 0) -> int:
        length = k
        while not self.bit():
            length += 1
        require(length <= 16, "a number of at most 16 bits")
        return (1 << length) + sum(self.bit() << i for i in range(length)) - (1 << k)


def read_tables(bits: Bits, count: int, total: int) -> list[list[tuple[int, int, int]]]:
    """For each context and slot: the symbol, its frequency, and the slot's rank among its slots."""
    tables: list[list[tuple[int, int, int]]] = []
    history: list[int] = []
    while len(tables) < count:
        shift, distance, trust = bits.number(), 128 * bits.number(), bits.number()
        at = start = len(history)
        history += [0] * 256
        slots: list[tuple[int, int, int]] = []
        while len(slots) < total:
            guess = history[at - 1] >> shift if at > start else 0
            if at > start and at > distance > 0:
                modes_seen.add("block: table predicted")
                change = (history[at - distance] >> shift) - (history[at - distance - 1] >> shift)
                guess = max(guess + change, 0)
            error = bits.number(max((guess.bit_length() + 1) // 2 - trust, 0))
            history[at] = frequency = guess + (~(error // 2) if error % 2 else error // 2) << shift
            slots += [(at - start, frequency, rank) for rank in range(frequency)]
            at += 1 if frequency else 1 + bits.number()
        require(len(slots) == total, "frequencies that add up")
        tables += [slots] * (bits.number() + 1)
    require(len(tables) == count, "a table for each context")
    return tables


class BlockReader:
    """Gives a block's `n` symbols piece by piece, for contexts that follow from earlier ones."""

    def __init__(self, cursor: Cursor, n: int) -> None:
        self.n, self.done = n, 0
        self.plain: Array | None = None
        kind = cursor.uint(1)
        modes_seen.add(f"block: kind {kind}")
        require(kind <= 2, "a known kind of block")
        if kind == 2:
            self.open(cursor)
        else:
            self.plain = cursor.array(n) if kind == 0 else np.full(n, cursor.uint(1))

    def open(self, cursor: Cursor) -> None:
        self.precision, log_ways = divmod(cursor.uint(1), 16)
        require(10 <= self.precision <= 12, "a known precision")
        require(log_ways in (0, 2, 4, 6, 7), "a known way count")
        last_context, self.escape = cursor.uint(1), cursor.uint(1)
        self.tables = read_tables(Bits(cursor), last_context + 1, 1 << self.precision)
        self.states = cursor.array(1 << log_ways, "<u4").tolist()
        self.literal_count = cursor.varint()
        self.literals = np.zeros(0, np.int64)
        if self.literal_count:
            modes_seen.add(f"block: literals of kind {cursor.data[cursor.at]}")
            self.literals = read_block(cursor, self.literal_count)
        self.words = iter(cursor.array(cursor.varint(), "<u2").tolist())
        modes_seen.update({f"block: precision {self.precision}", f"block: {1 << log_ways} ways"})

    def read(self, contexts: Array) -> Array:
        first, self.done = self.done, self.done + len(contexts)
        require(self.done <= self.n, "enough symbols")
        if self.plain is not None:
            return self.plain[first : self.done]
        decoded = []
        tables, states, precision = self.tables, self.states, self.precision
        ways, mask = len(states), (1 << precision) - 1
        for i, context in enumerate(np.minimum(contexts, len(tables) - 1).tolist(), first):
            state = states[i % ways]
            symbol, frequency, rank = tables[context][state & mask]
            state = frequency * (state >> precision) + rank
            states[i % ways] = state if state >= 1 << 15 else state << 16 | next(self.words)
            decoded.append(symbol)
        symbols = np.array(decoded, np.int64)
        if self.literal_count:
            escapes = np.flatnonzero(symbols == self.escape)
            require(len(escapes) <= len(self.literals), "a literal for each escape")
            symbols[escapes], self.literals = np.split(self.literals, [len(escapes)])
        return symbols

    def finish(self) -> None:
        require(self.done == self.n, "no symbol left over")
        if self.plain is None:
            is_used_up = next(self.words, None) is None and not len(self.literals)
            require(set(self.states) == {1 << 15} and is_used_up, "a block to end at rest")


def read_block(cursor: Cursor, n: int, contexts: Array | None = None) -> Array:
    reader = BlockReader(cursor, n)
    symbols = reader.read(np.zeros(n, np.int64) if contexts is None else contexts)
    reader.finish()
    return symbols


def read_nibbles(cursor: Cursor, n: int) -> Array:
    """A block that has two symbols in each byte, the low four bits first."""
    pairs = read_block(cursor, (n + 1) // 2)
    return np.stack([pairs & 15, pairs >> 4], axis=1).ravel()[:n]
