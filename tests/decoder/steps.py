"""Undoing one step, after the README of its plugin."""

import lzma

import numpy as np
import zstandard

from . import delta, float_model, ggml, packed_model, quant_model, requantize, widened
from .cursor import Cursor, FormatError, as_array, as_bytes, ceil_div, modes_seen
from .entropy import read_block


def unzstd(frame: bytes, prefix: bytes = b"") -> bytes:
    modes_seen.update(["zstd: prefix"] if prefix else [])
    raw = zstandard.ZstdCompressionDict(prefix, zstandard.DICT_TYPE_RAWCONTENT) if prefix else None
    return bytes(zstandard.ZstdDecompressor(raw).decompressobj().decompress(frame))


def interleave(streams: list[bytes], sizes: list[int], size: int) -> bytes:
    blocks = ceil_div(size, sum(sizes))
    columns = [
        as_array(stream.ljust(blocks * width, b"\0")).reshape(blocks, width)
        for stream, width in zip(streams, sizes, strict=True)
    ]
    return as_bytes(np.hstack(columns))[:size]


def block_fields(header: bytes, streams: list[bytes], size: int) -> bytes:
    cursor = Cursor(header)
    sizes = [cursor.varint() for _ in streams]
    cursor.finish()
    return interleave(streams, sizes, size)


def entropy(stream: bytes, contexts: list[bytes], size: int) -> bytes:
    repeats = size // len(contexts[0]) if contexts and size % len(contexts[0]) == 0 else 0
    modes_seen.add(
        "entropy: " + ["no context", "context of bytes", "context of runs"][min(repeats, 2)]
    )
    cursor = Cursor(stream)
    symbols = read_block(cursor, size, as_array(contexts[0]).repeat(repeats) if repeats else None)
    cursor.finish()
    return as_bytes(symbols)


def nibbles(run: int, stream: bytes) -> bytes:
    modes_seen.add(f"nibbles: runs of {run}")
    runs = (as_array(stream[at : at + 2 * run]) for at in range(0, len(stream), 2 * run))
    return b"".join(as_bytes(ggml.pack(items[None], 4, len(items) // 2)) for items in runs)


def latin1(header: bytes, stream: bytes) -> bytes:
    cursor = Cursor(header)
    before = cursor.sized()
    return before + stream.decode("latin-1").encode() + cursor.take(cursor.left)


def scale6(packing: int, streams: list[bytes], size: int) -> bytes:
    modes_seen.add(f"scale6: packing {packing}")
    group, items = [(12, 8), (12, 16), (6, 8), (6, 8)][packing]
    whole = size // group * items
    scales = as_array(streams[0][:whole]).reshape(-1, items)
    if packing == 0:
        packed = ggml.scale6_q4(scales, as_array(streams[1]).reshape(-1, items))
    else:
        packed = ggml.scale6_q3(scales) if packing == 1 else ggml.scale6_iq4(scales)
    if packing == 3:
        packed[:, :2] = packed[:, [1, 0]]
    return as_bytes(packed) + streams[0][whole:]


def undo(
    plugin: str, version: int, header: bytes, streams: list[bytes], contexts: list[bytes], size: int
) -> bytes:
    """Every bundled step has one input, which is `size` bytes long."""
    match plugin, version:
        case "float-model", 1 | 2:
            return float_model.decode(version, header, streams[0], size)
        case "quant-model", 1 | 2:
            return quant_model.decode(version, streams[0], size)
        case "packed-model", 1:
            return packed_model.decode(streams[0], size)
        case "delta", 1:
            return delta.decode(header, streams, contexts[0])
        case "requantize", 1:
            return requantize.decode(header, streams, contexts, size)
        case "widened", 1:
            return widened.decode(header, streams[0], size)
        case "entropy", 1:
            return entropy(streams[0], contexts, size)
        case "zstd", 1:
            return unzstd(streams[0], *contexts)
        case "xz", 1:
            filters = [{"id": lzma.FILTER_LZMA2, "dict_size": max(size, 4096)}]
            return lzma.decompress(streams[0], lzma.FORMAT_RAW, filters=filters)
        case "byte-planes", 1:
            modes_seen.add(f"byte-planes: width {len(streams)}")
            return interleave(streams, [1] * len(streams), size)
        case "block-fields", 1:
            return block_fields(header, streams, size)
        case "nibbles", 1:
            return nibbles(header[0], streams[0])
        case "latin1", 1:
            return latin1(header, streams[0])
        case "scale6", 1:
            return scale6(header[0], streams, size)
    raise FormatError(f"no decoder for wire version {version} of {plugin}")
