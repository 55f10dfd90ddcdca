"""After plugins/codecs/quant-model/README.md."""

from dataclasses import dataclass

import numpy as np

from . import ggml
from .cursor import Array, Cursor, as_bytes, modes_seen, signed
from .entropy import read_block
from .nibble_rans import HOLE, read_nibbles, read_tables


@dataclass(frozen=True)
class Layout:
    name: str
    size: int
    weights: int
    group: int
    fields: list[tuple[int, int, int]]  # Offset, width and run; the low field first.
    d: int
    m: int | None = None
    sub_scales: int | None = None
    peaks: bool = True

    @property
    def bits(self) -> int:
        return sum(width for _, width, _ in self.fields)

    @property
    def raw(self) -> int:
        return max(self.bits - 4, 0)


LAYOUTS = [
    Layout("q4_0", 18, 32, 32, [(2, 4, 16)], 0),
    Layout("q4_1", 20, 32, 32, [(4, 4, 16)], 0, 2),
    Layout("q5_0", 22, 32, 32, [(6, 4, 16), (2, 1, 1)], 0),
    Layout("q5_1", 24, 32, 32, [(8, 4, 16), (4, 1, 1)], 0, 2),
    Layout("q8_0", 34, 32, 32, [(2, 8, 32)], 0),
    Layout("q2_k", 84, 256, 16, [(16, 2, 32)], 80, 82, 0, peaks=False),
    Layout("q3_k", 110, 256, 16, [(32, 2, 32), (0, 1, 32)], 108, None, 96),
    Layout("q4_k", 144, 256, 32, [(16, 4, 32)], 0, 2, 4),
    Layout("q5_k", 176, 256, 32, [(48, 4, 32), (16, 1, 32)], 0, 2, 4),
    Layout("q6_k", 210, 256, 16, [(0, 4, 64), (128, 2, 32)], 208, None, 192),
    Layout("iq4_nl", 18, 32, 32, [(2, 4, 16)], 0),
    Layout("iq4_xs", 136, 256, 32, [(8, 4, 16)], 0, None, 2),
    Layout("mxfp4", 17, 32, 32, [(1, 4, 16)], 0, peaks=False),
]


def log(n: Array) -> Array:
    n = np.maximum(n, 1)
    top = np.frexp(n)[1] - 1
    return np.asarray(32 * top + (n << 5 >> top) - 32)


def log_half(h: Array) -> Array:
    h = h & 0x7FFF
    return np.where(h < 1024, log(h), (h >> 5) + 288)


def power(x: Array) -> Array:
    return np.asarray(np.rint(2 ** (np.clip(x, 0, 415) / 32)), np.int64)


def read_plane(cursor: Cursor, contexts: Array) -> Array:
    uses_contexts = cursor.varint()
    modes_seen.add(f"quant-model: plane with contexts {uses_contexts}")
    symbols = read_block(cursor, contexts.size, contexts.ravel() if uses_contexts else None)
    return symbols.reshape(contexts.shape)


class Scales:
    """Each array has a row for each block, and one column or one for each sub-block."""

    def __init__(self, cursor: Cursor, layout: Layout, blocks: int, row_blocks: int) -> None:
        subs, is_mxfp4 = layout.weights // layout.group, layout.name == "mxfp4"
        self.places = np.arange(blocks * subs).reshape(blocks, subs) % (row_blocks * subs) % 256
        self.d = high = read_plane(cursor, np.c_[0:blocks] % row_blocks % 256)
        if not is_mxfp4:
            self.d = high << 8 | read_plane(cursor, high % 4)
        self.m = np.zeros_like(self.d)
        if layout.m is not None:
            m_high = read_plane(cursor, high % 16)
            self.m = m_high << 8 | read_plane(cursor, m_high % 4)
        self.scale = self.min = np.ones_like(self.places)
        if layout.sub_scales is not None:
            self.scale = signed(read_plane(cursor, self.places))
        self.step = (32 * self.d if is_mxfp4 else log_half(self.d)) + log(abs(self.scale))
        self.negative = (self.d >> 15 == 1) != (self.scale < 0)
        rows = self.step.reshape(-1, row_blocks * subs)
        self.level = (rows - rows.sum(axis=1, keepdims=True) // rows.shape[1]).reshape(blocks, subs)
        self.zero = np.zeros_like(self.step)
        if layout.m is not None:
            base = log_half(self.m) + 32 * (5 - layout.raw) - self.step
            if layout.sub_scales is not None:
                self.min = signed(read_plane(cursor, np.clip(base - 48 >> 2, 0, 15)))
            self.zero = base + log(abs(self.min))


def read_classes(cursor: Cursor, layout: Layout, scales: Scales, row: int) -> tuple[Array, int]:
    """Each weight's class, with a row for each sub-block, and the number of classes."""
    axes = [(cursor.array(1, "<i2")[0], cursor.uint(1), cursor.uint(1)) for _ in range(2)]
    centre, level, step, negative = (
        values.repeat(layout.group).reshape(-1, row)
        for values in (scales.zero, scales.level, scales.step, scales.negative)
    )
    has_means = cursor.varint()
    modes_seen.add(f"quant-model: {layout.name} with means {has_means}")
    if has_means:
        gain = power(cursor.array(1, "<i2")[0] - step) * np.where(negative, -1, 1)
        means, spreads = signed(read_block(cursor, row)), signed(read_block(cursor, row))
        centre = (0 if layout.m is None else power(centre)) + (means * gain >> 6)
        level = level - 4 * spreads
    classes, count = np.zeros_like(level), 1
    for values, (origin, shift, buckets) in zip((centre, level), axes, strict=True):
        classes = classes * buckets + np.clip(values - origin >> shift, 0, buckets - 1)
        count *= buckets
    return classes.reshape(-1, layout.group), count


def read_codes(
    cursor: Cursor, layout: Layout, scales: Scales, row: int, wide: bytes | None
) -> Array:
    classes, count = read_classes(cursor, layout, scales, row)
    tables = read_tables(cursor, count)
    group, subs = layout.group, np.arange(len(classes))
    if classes.size % 256:
        modes_seen.add(f"quant-model: padding in wire version {1 if wide is None else 2}")
        classes = np.pad(classes, [(0, -classes.size % 256 // group), (0, 0)])
    raw = np.zeros_like(classes)
    if layout.raw:
        kept = cursor.array(len(classes) * layout.raw // 8 * (group - 1)).reshape(-1, group - 1)
        raw = ggml.unpack(np.pad(kept, [(0, 0), (0, 1)]), layout.raw, 32).reshape(classes.shape)
    if layout.peaks:
        rank, place = np.divmod(read_plane(cursor, scales.places).ravel(), group)
        classes[subs, place] = classes[subs, -1]
        classes[:, -1] = len(tables)
        tables.append(HOLE)
    escape_count = cursor.varint()
    escapes = read_block(cursor, escape_count)
    coded = cursor.take(cursor.left) if wide is None else wide
    codes: Array = (read_nibbles(coded, tables, classes, wide is not None) << layout.raw | raw)[
        subs
    ]
    if layout.peaks:
        modes_seen.add(f"quant-model: escapes {min(escape_count, 1)}")
        peaks = np.where(rank % 2, (1 << layout.bits) - 1 - rank // 2, rank // 2)
        peaks[rank == 256 // group - 1] = escapes
        codes[:, -1] = codes[subs, place]
        codes[subs, place] = peaks
    return codes


def pack_sub_scales(name: str, scales: Array, mins: Array) -> Array:
    match name:
        case "q2_k":
            return np.asarray(scales + 16 * mins)
        case "q3_k":
            return ggml.scale6_q3(scales + 32)
        case "iq4_xs":
            return ggml.scale6_iq4(scales + 32)
        case "q4_k" | "q5_k":
            return ggml.scale6_q4(scales, mins)
    return scales


def assemble(layout: Layout, d: Array, m: Array, scales: Array, mins: Array, codes: Array) -> bytes:
    """Each array has a row for each block."""
    fields = [(layout.d, d if layout.name == "mxfp4" else np.hstack([d, d >> 8]))]
    if layout.m is not None:
        fields.append((layout.m, np.hstack([m, m >> 8])))
    if layout.sub_scales is not None:
        fields.append((layout.sub_scales, pack_sub_scales(layout.name, scales, mins)))
    if layout.name == "q8_0":
        codes = codes ^ 0x80
    for offset, width, run in layout.fields:
        fields.append((offset, ggml.pack(codes, width, run)))
        codes = codes >> width
    blocks = np.zeros((len(codes), layout.size), np.int64)
    for offset, field in fields:
        blocks[:, offset : offset + field.shape[1]] = field
    return as_bytes(blocks)


def decode(version: int, stream: bytes, size: int) -> bytes:
    if len(stream) == size:
        modes_seen.add("quant-model: noise")
        return stream
    cursor = Cursor(stream)
    wide = None if version == 1 else cursor.sized()
    layout, row_blocks = LAYOUTS[cursor.varint()], cursor.varint()
    modes_seen.add(f"quant-model: {layout.name} in wire version {version}")
    count = size // layout.size
    scales = Scales(cursor, layout, count, row_blocks)
    codes = read_codes(cursor, layout, scales, row_blocks * layout.weights, wide).reshape(count, -1)
    cursor.finish()
    return assemble(layout, scales.d, scales.m, scales.scale, scales.min, codes)
