"""A model file in memory, cut along its tensors so that each peer knows what it compresses."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

import cache

Bytes = NDArray[np.uint8]

FLOAT_WIDTHS = {"F32": 4, "F16": 2, "BF16": 2, "F8_E4M3": 1}
WIDTHS = FLOAT_WIDTHS | {"I8": 1, "U8": 1, "I32": 4, "U32": 4, "I64": 8}
UNTYPED = "bytes"
SMALL_TENSOR = 64 << 10


@dataclass(frozen=True)
class Span:
    name: str
    dtype: str
    width: int  # Bytes in one value or quantised block.
    start: int
    end: int


@dataclass(frozen=True)
class Piece:
    dtype: str
    width: int
    data: Bytes


def safetensors_spans(path: Path) -> list[Span]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    header.pop("__metadata__", None)
    spans = []
    for name, tensor in header.items():
        start, end = (8 + length + offset for offset in tensor["data_offsets"])
        spans.append(Span(name, tensor["dtype"], WIDTHS[tensor["dtype"]], start, end))
    return spans


def gguf_spans(path: Path) -> list[tuple[str, str, int, int, int]]:
    return [
        (
            tensor.name,
            tensor.tensor_type.name,
            gguf.GGML_QUANT_SIZES[tensor.tensor_type][1],
            tensor.data_offset,
            tensor.data_offset + tensor.n_bytes,
        )
        for tensor in gguf.GGUFReader(path).tensors
    ]


def read_aligned(path: Path, offset: int) -> Bytes:
    """The file's bytes, with `offset` on a cache line, as a loader would place the tensors."""
    size = path.stat().st_size
    room = np.empty(size + 64, np.uint8)
    data = room[-(room.ctypes.data + offset) % 64 :][:size]
    with path.open("rb") as file:
        file.readinto(data.data)
    return data


class Model:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.digest = cache.sha256(path)
        if path.suffix == ".gguf":  # The reader takes seconds to walk a vocabulary.
            rows = cache.remembered(f"tensors {self.digest}", lambda: gguf_spans(path))
            tensors = [Span(*row) for row in rows]
        else:
            tensors = safetensors_spans(path)
        self.tensors = sorted(tensors, key=lambda span: span.start)
        self.data = read_aligned(path, self.tensors[0].start)

    def spans(self) -> list[Span]:
        """Covers the file: tensors, with runs of small ones joined, and what lies between."""
        spans: list[Span] = []
        position = 0
        for tensor in self.tensors:
            if position < tensor.start:
                spans.append(Span("", UNTYPED, 1, position, tensor.start))
            last = spans[-1]
            if last.dtype == tensor.dtype and tensor.end - last.start <= SMALL_TENSOR:
                spans[-1] = replace(last, end=tensor.end)
            else:
                spans.append(tensor)
            position = tensor.end
        if position < self.data.size:
            spans.append(Span("", UNTYPED, 1, position, self.data.size))
        return spans

    def pieces(self, limit: int) -> list[Piece]:
        """Covers the file with pieces of one type each, of whole blocks and at most `limit`."""
        pieces = []
        for span in self.spans():
            blocks = (span.end - span.start) // span.width
            count = -(-blocks // (limit // span.width))
            rows = self.data[span.start : span.end].reshape(blocks, span.width)
            pieces += [
                Piece(span.dtype, span.width, p.ravel()) for p in np.array_split(rows, count)
            ]
        return pieces

    def entropy_of_16_bit_values(self) -> int:
        """Bytes that an ideal order-0 coder needs for the tensors, with a free table for each."""
        bits = 0.0
        for tensor in self.tensors:
            counts = np.bincount(self.data[tensor.start : tensor.end].view(np.uint16))
            counts = counts[counts > 0]
            bits -= float(np.sum(counts * np.log2(counts / counts.sum())))
        return round(bits / 8)
