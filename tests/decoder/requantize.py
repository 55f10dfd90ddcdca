"""After plugins/codecs/requantize/README.md."""

import numpy as np

from . import delta
from .cursor import Array, Cursor, as_array, as_bytes, ceil_div, modes_seen, require, signed
from .entropy import BlockReader
from .requantize_search import search, total
from .requantize_types import (
    F32,
    NUMBER_TYPES,
    TYPES,
    WIDTHS,
    F,
    Grid,
    Type,
    bits_of,
    narrow,
    pack,
    shorten,
    tame,
    unpack,
    widen,
)

TILE = 4096
NUMBERS, SUBS, SPARES, MISTAKES, RANKS = range(5)


def items_of(data: bytes, width: int) -> Array:
    return as_array(data[: len(data) // width * width], f"<u{width}")


def pick(items: Array, at: Array) -> Array:
    """0 past the end."""
    return np.asarray(np.append(items, items.dtype.type(0))[np.minimum(at, len(items))])


class Operand:
    def __init__(self, header: Cursor) -> None:
        self.id = header.uint(1)
        self.place = header.uint(1) if self.id >= 128 else 0
        if self.id >= 128:
            modes_seen.add(f"requantize: scales at place {self.place}")
        if self.place:
            self.number, self.zeros = header.uint(1), header.uint(1)
            self.columns, self.height, self.width, self.skipped = (header.varint() for _ in "1234")
            self.divisor = np.frombuffer(header.take(4), F)[0]
            self.across = ceil_div(self.columns, self.width)
            modes_seen.add(f"requantize: scales in format {self.number}")
            modes_seen.add(f"requantize: zero points of kind {self.zeros}")

    def note_modes(self, role: str) -> None:
        """The same fields take another path through a decoder in each role."""
        kinds = {f"scales at place {self.place}": self.id >= 128}
        if self.place:
            kinds |= {
                f"scales in format {self.number}": True,
                f"zero points of kind {self.zeros}": True,
                "a divisor": self.divisor != 1,
                "bands of several rows": self.height > 1,
                "several scales across": self.across > 1,
                "ragged columns": self.columns % self.width != 0,
                "skipped values": self.skipped > 0,
                "skipped bands": self.skipped >= self.columns * self.height,
                "a start within a band": self.skipped // self.columns % self.height != 0,
                "a start within a row": self.skipped % self.columns != 0,
                f"skipped zero points of kind {self.zeros}": self.skipped > 0 and self.zeros > 0,
            }
        modes_seen.update(f"requantize: {role} with {kind}" for kind in kinds if kinds[kind])

    def bands_and_places(self, count: int) -> tuple[Array, Array]:
        row, column = np.divmod(np.arange(count) + self.skipped, self.columns)
        return row // self.height, column // self.width

    def scales_and_zeros(self, count: int, loans: list[bytes]) -> tuple[Array, Array]:
        """For each value. It removes the loans that it uses."""
        zeros = np.zeros(count, F)
        if self.place not in (1, 2):
            return np.ones(count, F), zeros
        band, place = self.bands_and_places(count)
        stored = widen(self.number, items_of(loans.pop(0), WIDTHS[self.number]))
        if self.zeros == 1:
            zeros = pick(signed(as_array(loans.pop(0))), band * self.across + place)
        elif self.zeros:
            bits = 4 if self.zeros == 2 else 8
            items = as_array(loans.pop(0))[:, None] >> np.arange(0, 8, bits) & (1 << bits) - 1
            word, item = np.divmod(band, 32 // bits)
            at = (word * self.across + place) * (32 // bits) + item
            zeros = pick(items.ravel() - (1 << bits - 1), at)
        return pick(tame(stored / self.divisor), band * self.across + place), zeros.astype(F)

    def values(self, loans: list[bytes]) -> Array:
        data = loans.pop(0)
        if self.id in NUMBER_TYPES:
            number = NUMBER_TYPES[self.id]
            return widen(number, items_of(data, WIDTHS[number]))
        of = TYPES[self.id]
        fields = unpack(of, as_array(data[: len(data) // of.size * of.size]))
        levels = of.grid.levels[fields["ranks"]]
        if self.id >= 128:
            scales, zeros = self.scales_and_zeros(len(levels), loans)
            return tame((levels - zeros) * scales)

        def multipliers(number: str, subs: str) -> Array:
            numbers = widen(of.number, fields[number]).repeat(of.span // of.group)
            by_group = tame(numbers * of.stands_for(fields[subs])) if of.subs else numbers
            return by_group.repeat(of.group)

        offsets = multipliers("m", "m subs") if of.has_offsets else np.zeros(1, F)
        return tame(levels * multipliers("d", "subs") + (F(0) - offsets if of.subs else offsets))


class Channels:
    def __init__(self, stream: bytes) -> None:
        cursor = Cursor(stream)
        self.blocks: dict[int, BlockReader] = {}
        for channel in range(5):
            if count := cursor.varint():
                self.blocks[channel] = BlockReader(cursor, count)
        cursor.finish()

    def take(self, channel: int, contexts: Array) -> Array:
        return self.blocks[channel].read(contexts)

    def finish(self) -> None:
        for block in self.blocks.values():
            block.finish()

    def numbers(self, width: int, bits: Array, first_context: int) -> Array:
        contexts = np.full(len(bits), first_context)
        for plane in range(width):
            symbols = self.take(NUMBERS, contexts)
            bits = bits + (symbols - 128 << 8 * (width - 1 - plane))
            classes = np.select([symbols == known for known in (127, 128, 129, 0)], range(4), 4)
            contexts = first_context + 1 + 5 * plane + classes
        return np.asarray(bits % (1 << 8 * width))

    def steps(self, channel: int, contexts: Array, guesses: Array, downwards: Array) -> Array:
        steps = (self.take(channel, contexts) - 128) * np.where(downwards, -1, 1)
        return np.asarray((guesses + steps) % 256)

    def ranks(self, grid: Grid, q: Array) -> Array:
        guesses, (count,) = grid.round(q), self.take(MISTAKES, np.zeros(1, int))
        modes_seen.add(
            f"requantize: mistakes {({0: 'none', 255: 'unlisted'}).get(count, 'listed')}"
        )
        if count < 255:
            for _ in range(count):
                high, low, lack = self.take(MISTAKES, np.arange(1, 4))
                guesses[256 * high + low] += lack
            return guesses % 256
        levels = grid.levels[guesses]
        excess = tame(q - levels)
        others = np.r_[-np.inf, np.unique(grid.levels), np.inf].astype(F)
        neighbours = others[np.searchsorted(others, levels) + np.where(excess < 0, -1, 1)]
        doubt = F(0.5) - np.abs(excess) * (F(1) / np.abs(neighbours - levels))
        contexts = bits_of(np.clip(doubt, F(2**-12), F(0.5))) - (127 - 12 << 23) >> 22
        return self.steps(RANKS, contexts, guesses, excess < 0)

    def codebook_ranks(self, grid: Grid, q: Array) -> Array:
        contexts = np.minimum(np.abs(q) * (F(32) / grid.levels[-1]), 39).astype(int)
        return self.steps(RANKS, contexts, np.where(q > 0, 0, len(grid.levels) - 1), ~(q > 0))


def guess_groups(type_id: int, values: Array, searches: bool) -> tuple[Array, Array]:
    of = TYPES[type_id]
    x = values.reshape(-1, of.group).T
    extreme = x[np.abs(x).argmax(axis=0), np.arange(x.shape[1])] + F(0)
    least = np.minimum(x.min(axis=0), F(0 if of.subs else np.inf)) + F(0)
    if searches:
        return search(type_id, of.grid, x, extreme, least)
    statistic = {
        "magnitude": np.abs(extreme),
        "extreme": extreme,
        "mean": total(np.abs(x)) / F(of.group),
    }.get(of.statistic, x.max(axis=0) + F(0) - least)
    return statistic / F(of.divisor), least


def multipliers(
    channels: Channels, of: Type, guesses: Array, are_offsets: bool
) -> tuple[Array, Array, Array]:
    """The stored numbers, the stored items, and each group's multiplier."""
    per_span = of.span // of.group
    leaders = (
        np.abs(guesses).reshape(-1, per_span).argmax(axis=1) + np.r_[: len(guesses) : per_span]
    )
    whole = guesses[leaders] / F(of.subs[2]) if of.subs else guesses
    numbers = channels.numbers(WIDTHS[of.number], narrow(of.number, whole), 6 * are_offsets)
    d = widen(of.number, numbers)
    fine = np.where(widen(of.number, narrow(of.number, whole)) == d, whole, d)
    if not of.subs:
        return numbers, numbers[:0], fine if of.unrounded else d
    items, zero, top, resolution = of.subs
    t = tame(F(1) / fine).repeat(per_span) * guesses
    t = np.clip((t - F(1)) * F(0.5) if of.book else t, -zero, items - 1 - zero)
    expected, contexts = np.rint(t).astype(int) + zero, 1 + (np.abs(t) * resolution).astype(int)
    leaders = leaders[(t[leaders] < 0) == (top < 0)]
    expected[leaders], contexts[leaders] = 0 if top < 0 else items - 1, 0
    subs = channels.steps(SUBS, 34 * are_offsets + contexts, expected, t < 0)
    return numbers, subs, tame((fine if of.unrounded else d).repeat(per_span) * of.stands_for(subs))


def block_tile(channels: Channels, type_id: int, values: Array, searches: bool) -> bytes:
    of = TYPES[type_id]
    fields: dict[str, Array] = {}
    scales, least = guess_groups(type_id, values, searches)
    fields["d"], fields["subs"], scales = multipliers(channels, of, scales, False)
    offsets = np.zeros_like(scales)
    if of.has_offsets:
        guesses = F(0) - least if of.subs else least
        fields["m"], fields["m subs"], offsets = multipliers(channels, of, guesses, True)
        offsets = F(0) - offsets if of.subs else offsets
    q = (values - offsets.repeat(of.group)) * tame(F(1) / scales).repeat(of.group)
    fields["ranks"] = (channels.codebook_ranks if of.book else channels.ranks)(of.grid, q)
    if "spares" in of.places:
        count = len(values) // of.values * len(of.places["spares"])
        fields["spares"] = channels.take(SPARES, np.zeros(count, int))
    return pack(of, fields)


def blocks(channels: Channels, header: Cursor, type_id: int, values: Array) -> bytes:
    searches = bool(header.uint(1))
    if searches:
        modes_seen.add(f"requantize: search of type {type_id}")
    tiles = (values[at : at + TILE] for at in range(0, len(values), TILE))
    return b"".join(block_tile(channels, type_id, tile, searches) for tile in tiles)


def own_scales(target: Operand, values: Array) -> Array:
    at = np.arange(len(values))
    starts = (at % TILE == 0) | ((at + target.skipped) % target.columns % target.width == 0)
    return np.asarray(np.maximum.reduceat(np.abs(values), at[starts])[np.cumsum(starts) - 1])


def codes(
    channels: Channels, header: Cursor, target: Operand, values: Array, loans: list[bytes]
) -> bytes:
    n, by_reciprocal = header.uint(1), header.uint(1)
    modes_seen.add(f"requantize: codes with {n} bits dropped, reciprocal {by_reciprocal}")
    scales, zeros = target.scales_and_zeros(len(values), loans)
    if target.place == 3:
        scales = own_scales(target, values)
    multiplies = (scales == 0) | bool(by_reciprocal)
    q = shorten(np.where(multiplies, values * tame(F(1) / scales), values / scales), n)
    q = np.where(zeros != 0, shorten(q + zeros, n), q)
    of = TYPES[target.id]
    ranks = [channels.ranks(of.grid, q[at : at + TILE]) for at in range(0, len(q), TILE)]
    return pack(of, {"ranks": np.concatenate(ranks)})


def guess_scales(header: Cursor, target: Operand, values: Array, count: int) -> Array:
    n, is_range, by = header.uint(1), header.uint(1), np.frombuffer(header.take(4), F)[0]
    modes_seen.add(f"requantize: scales of {'ranges' if is_range else 'magnitudes'}")
    modes_seen.add(f"requantize: scales with {n} bits dropped")
    band, place = target.bands_and_places(len(values))
    owners = np.minimum(band * target.across + place, count)
    least, greatest = np.zeros((2, count + 1), F)
    np.minimum.at(least, owners, values)
    np.maximum.at(greatest, owners, values)
    statistic = np.abs(greatest - least if is_range else np.maximum(greatest, -least))[:count]
    return tame(shorten(shorten(statistic, n) / by, n) * target.divisor)


def nest(guesses: Array, size: int, mean: Array, loans: list[bytes]) -> Array:
    levels, tops = (widen(F32, items_of(loan, 4)) for loan in loans[:2])
    q = (guesses - mean) * tame(F(1) / pick(tops, np.arange(len(guesses)) // size))
    codes = np.zeros(len(q), np.int64)
    for step in (128, 64, 32, 16, 8, 4, 2, 1):
        codes += step * (q > (pick(levels, codes + step - 1) + pick(levels, codes + step)) / F(2))
    return codes


def scales(
    channels: Channels,
    header: Cursor,
    target: Operand,
    values: Array,
    size: int,
    nest_loans: list[bytes] | None,
) -> bytes:
    if nest_loans is None:
        width = WIDTHS[target.number]
        guesses = narrow(target.number, guess_scales(header, target, values, size // width))
    else:
        width, nest_size, mean = 1, header.varint(), widen(F32, header.array(1, "<u4"))
        guesses = nest(guess_scales(header, target, values, size), nest_size, mean, nest_loans)
    some = [
        channels.numbers(width, guesses[at : at + 256], 0) for at in range(0, len(guesses), 256)
    ]
    return as_bytes(np.concatenate(some), width)


def cast(header: Cursor, streams: list[bytes], number: int, values: Array) -> bytes:
    base = as_bytes(narrow(number, values), WIDTHS[number])
    modes_seen.add(f"requantize: {'near' if header.left else 'exact'} cast")
    return delta.decode(header.take(header.left), streams, base) if header.left else base


def read_order(header: Cursor, count: int, method: str) -> Array:
    """Where the source has each of the target's values."""
    at, half = np.arange(count), header.varint()
    if not half:
        return at
    is_source_interleaved, length = header.uint(1), header.varint()
    modes_seen.add(f"requantize: {'source' if is_source_interleaved else 'target'} interleaved")
    modes_seen.add(f"requantize: {method} in another row order")
    row = at // length % (2 * half)
    other = row % half * 2 + row // half if is_source_interleaved else row % 2 * half + row // 2
    return np.asarray(at + (other - row) * length)


def value_count(type_id: int, size: int) -> int:
    if type_id in NUMBER_TYPES:
        return size // WIDTHS[NUMBER_TYPES[type_id]]
    return size // TYPES[type_id].size * TYPES[type_id].values


def decode(data: bytes, streams: list[bytes], contexts: list[bytes], size: int) -> bytes:
    header, loans = Cursor(data), list(contexts)
    subject, source, target = header.uint(1), Operand(header), Operand(header)
    require(subject <= 2, "a known subject")
    modes_seen.update({f"requantize: from type {source.id}", f"requantize: to type {target.id}"})
    modes_seen.add(f"requantize: subject {subject}")
    kind = "cast" if target.id in NUMBER_TYPES else "codes" if target.id >= 128 else "blocks"
    method = (kind, "scales", "nested scales")[subject]
    source.note_modes("source")
    target.note_modes(f"target of {method}" if subject else "target")
    with np.errstate(all="ignore"):
        values = source.values(loans)
        count = len(values) if subject else value_count(target.id, size)
        values = pick(values, read_order(header, count, method))
        if target.id in NUMBER_TYPES:
            return cast(header, streams, NUMBER_TYPES[target.id], values)
        channels = Channels(streams[0])
        if subject:
            restored = scales(
                channels, header, target, values, size, loans if subject == 2 else None
            )
        elif target.id >= 128:
            restored = codes(channels, header, target, values, loans)
        else:
            restored = blocks(channels, header, target.id, values)
    header.finish()
    channels.finish()
    return restored
