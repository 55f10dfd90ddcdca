"""The summary and its extensions, after docs/archive-records.md."""

import ctypes
import ctypes.util
import struct
from dataclasses import dataclass, field
from hashlib import sha256

from .cursor import Cursor, modes_seen, require
from .layout import Layout, read_extensions, read_layout


@dataclass
class State:
    offset: int
    words: bytes
    pending: bytes


@dataclass
class Summary:
    layout: Layout
    layout_bytes: bytes
    digests: list[bytes]
    steps: dict[str, int]
    base_files: dict[bytes, tuple[int, bytes]]  # Sizes and digests, by path.
    pins: list[tuple[bytes, int]] = field(default_factory=list)  # Checksums and depths.
    states: dict[int, list[State]] = field(default_factory=dict)  # By file.
    base_readers: list[bytes] = field(default_factory=list)

    def identity(self) -> bytes:
        def varint(n: int) -> bytes:
            return bytes([n]) if n < 128 else bytes([n % 128 + 128]) + varint(n // 128)

        rows = {
            file.path: varint(len(file.path)) + file.path + varint(len(file.data)) + digest
            for file, digest in zip(self.layout.files, self.digests, strict=True)
        }
        return sha256(b"".join(rows[path] for path in sorted(rows))).digest()


def read_pins(body: Cursor) -> list[tuple[bytes, int]]:
    checksums = [body.take(4) for _ in range(body.varint())]
    pins = [(checksum, body.uint(1)) for checksum in checksums]
    body.finish()
    return pins


def read_states(body: Cursor) -> list[State]:
    """Those of one file."""
    states, offset = [], 0
    for _ in range(body.varint()):
        offset += body.varint()
        states.append(State(offset, body.take(32), body.take(offset % 64)))
        modes_seen.add(f"archive: state {'within' if offset % 64 else 'after'} a block")
    return states


def read_summary(data: bytes) -> Summary:
    cursor = Cursor(data)
    layout = read_layout(cursor)
    summary = Summary(
        layout,
        data[: cursor.at],
        [cursor.take(32) for _ in layout.files],
        {cursor.sized().decode(): cursor.varint() for _ in range(cursor.varint())},
        {cursor.sized(): (cursor.varint(), cursor.take(32)) for _ in range(cursor.varint())},
    )
    if layout.version > 1:
        extensions = read_extensions(cursor, {7})
        require(7 in extensions, "pins")
        summary.pins = read_pins(extensions[7])
        if body := extensions.get(8):
            summary.states = {file: read_states(body) for file in range(len(layout.files))}
            body.finish()
        if body := extensions.get(12):
            summary.base_readers = [body.sized() for _ in range(body.varint())]
            body.finish()
    cursor.finish()
    return summary


def words_after(blocks: bytes) -> bytes:
    """hashlib hides its state. OpenSSL's SHA256_CTX has 112 bytes, and starts with the words."""
    crypto = ctypes.CDLL(ctypes.util.find_library("crypto"))
    context = ctypes.create_string_buffer(112)
    crypto.SHA256_Init(context)
    crypto.SHA256_Update(context, blocks, ctypes.c_size_t(len(blocks)))
    return struct.pack("<8I", *struct.unpack_from("=8I", context))


def check_file(data: bytes, digest: bytes, states: list[State]) -> None:
    require(sha256(data).digest() == digest, "each file to have its SHA-256")
    for state in states:
        whole = state.offset - len(state.pending)
        require(0 < state.offset < len(data), "a state within its file")
        require(state.words == words_after(data[:whole]), "the words of a state")
        require(state.pending == data[whole : state.offset], "the last bytes of a state")
