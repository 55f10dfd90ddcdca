"""The manifest and the records, after docs/archive-records.md."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64_intdigest as xxh3

from .cursor import Cursor, modes_seen, require
from .framing import Record, read_archive
from .layout import File, Layout, Range, Traits, read_extensions, read_layout
from .steps import undo
from .summary import check_file, read_summary

Tensors = dict[bytes, list[list[bytes]]]  # For each name its tensors, and for each its parts.


@dataclass
class Model:
    files: list[File]
    tensors: Tensors
    traits: dict[bytes, Traits]
    omissions: list[tuple[bytes, bytes, bytes]]  # Each a path, a tensor or nothing, and a cause.


def read_type(cursor: Cursor) -> int:
    """The bytes of a block."""
    cursor.sized()
    size = cursor.varint()
    cursor.varint()
    return size


def row_major(data: bytes, width: int, shape: list[int], strides: list[int]) -> bytes:
    steps = [stride * width for stride in strides]
    return np.ndarray(shape, f"V{width}", data, 0, steps).tobytes()


def read_tensors(manifest: Cursor, layout: Layout) -> Tensors:
    """Reads what follows the layout."""
    files = layout.files
    for _ in files:
        manifest.sized()
    tensors: Tensors = {}
    end = 0
    for _ in range(manifest.varint()):
        name, file, flags = manifest.sized(), files[manifest.varint()], manifest.varint()
        modes_seen.update(f"archive: tensor flag {flag}" for flag in (1, 2, 4, 8) if flags & flag)
        width = read_type(manifest)
        manifest.sized()
        shape = manifest.varints()
        strides = [manifest.varint() for _ in shape if flags & 4]
        parts = []
        for _ in range(manifest.varint()):
            manifest.sized()
            read_type(manifest)
            start = (end + manifest.varint()) % 2**64
            end = start + manifest.varint()
            manifest.varint()
            parts.append(bytes(file.data[start:end]))
        if len(parts) > 1:
            modes_seen.add("archive: tensor of several parts")
        if strides:
            parts = [row_major(parts[0], width, shape, strides)]
        tensors.setdefault(name, []).append(parts)
    for _ in range(manifest.varint()):
        manifest.varint()
        modes_seen.add("archive: attribute")
        manifest.sized()
        manifest.sized()
    return tensors


def read_omissions(manifest: Cursor, layout: Layout) -> list[tuple[bytes, bytes, bytes]]:
    """Reads what follows the attributes."""
    omissions = []
    if layout.version > 1 and (verdicts := read_extensions(manifest, set()).get(10)):
        for file in layout.files:
            judges = verdicts.uint(4)
            require(judges == 0 or judges % 2, "the lowest bit of the judges")
            modes_seen.update([] if judges or file.kind == "folder" else ["archive: no verdict"])
            for _ in range(verdicts.varint()):
                omissions.append((file.path, tensor := verdicts.sized(), verdicts.sized()))
                modes_seen.add(f"archive: omission of a {'tensor' if tensor else 'file'}")
        verdicts.finish()
    manifest.finish()
    return omissions


def read_from_base(preamble: Cursor, length: int, name: bytes, base: Tensors) -> bytes:
    part, offset, checksum = preamble.varint(), preamble.varint(), preamble.uint(8)
    modes_seen.add(f"archive: loan from part {part}, at {'an offset' if offset else 'its start'}")
    offers = [parts[part][offset:][:length] for parts in base.get(name, []) if part < len(parts)]
    fitting = [offer for offer in offers if xxh3(offer) == checksum]
    require(bool(fitting), f"the tensor {name!r} in the base model")
    if fitting[0] != offers[0]:
        modes_seen.add("archive: loan from a later tensor of its name")
    return fitting[0]


def read_loan(
    preamble: Cursor, version: int, base: Tensors, own: Callable[[Range], bytes]
) -> bytes:
    loan = b""
    for _ in range(preamble.varint()):
        length = preamble.varint()
        kind = preamble.varint() if version > 1 else 1
        if kind == 2:
            loan += own((preamble.varint(), preamble.varint(), length))
        elif kind == 1 and ((name := preamble.sized()) or version > 1):
            modes_seen.add(f"archive: loan from a base in format {version}")
            loan += read_from_base(preamble, length, name, base)
        else:
            require(kind == 0 or version == 1, "a known kind of lent range")
            modes_seen.add(f"archive: loan of zeros in format {version}")
            loan += bytes(length)
    return loan


def decode_record(
    data: bytes, layout: Layout, base: Tensors, own: Callable[[Range], bytes], used: dict[str, int]
) -> bytes:
    record = Cursor(data)
    preamble = Cursor(record.sized())
    require(record.uint(4) == xxh3(preamble.data) % 2**32, "the checksum of a record's preamble")
    size, checksum = preamble.varint(), preamble.uint(8)
    count = preamble.varint() if layout.version > 1 else 1
    loans = [read_loan(preamble, layout.version, base, own) for _ in range(count)] or [b""]
    require(size <= layout.largest_chunk, "no chunk larger than the largest")
    most_lent = max(layout.largest_chunk, layout.largest_loan)
    require(sum(map(len, loans)) <= most_lent, "no chunk to borrow more than the most")
    if count > 1:
        modes_seen.add("archive: several loans")
    sizes, streams = [size, *map(len, loans)], dict(enumerate(loans, 1))

    steps: list[tuple[str, int, int, list[int], bytes, range]] = []
    for _ in range(preamble.varint()):
        earlier = preamble.varint()
        plugin, version = (
            steps[earlier - 1][:2] if earlier else (preamble.sized().decode(), preamble.varint())
        )
        [source], contexts, header = preamble.varints(), preamble.varints(), preamble.sized()
        first = len(sizes)
        sizes += preamble.varints()
        steps.append((plugin, version, source, contexts, header, range(first, len(sizes))))
        used[plugin] = max(version, used.get(plugin, 0))
    preamble.finish()

    for number in sorted(set(range(len(sizes))) - set(streams) - {step[2] for step in steps}):
        streams[number] = record.take(sizes[number])
    record.finish()
    for plugin, version, source, contexts, header, outputs in reversed(steps):
        given, borrowed = [streams.pop(i) for i in outputs], [streams[i] for i in contexts]
        streams[source] = undo(plugin, version, header, given, borrowed, sizes[source])
        require(len(streams[source]) == sizes[source], f"the stated size from {plugin}")
    require(xxh3(streams[0]) == checksum, "the checksum of a chunk")
    return streams[0]


def contains(outer: Range, inner: Range) -> bool:
    return outer[0] == inner[0] and outer[1] <= inner[1] <= outer[1] + outer[2] - inner[2]


def decode_records(records: list[Record], layout: Layout, base: Tensors) -> dict[str, int]:
    """Fills the files, each record after those that it borrows from. Returns the steps that ran."""
    used: dict[str, int] = {}
    waiting = {(record.file, record.offset, record.length): record for record in records}

    def decode(holds: Range) -> None:
        def own(lent: Range) -> bytes:
            listed = [of for range_, of in layout.references.items() if contains(range_, holds)]
            require(any(contains(one, lent) for of in listed for one in of), "a listed reference")
            file, start, length = lent
            modes_seen.add(f"archive: loan from {'later' if lent > holds else 'earlier'} records")
            for other in list(waiting):
                if other in waiting and other[0] == file and -other[2] < other[1] - start < length:
                    decode(other)
            return bytes(layout.files[file].data[start : start + length])

        record = waiting.pop(holds)
        chunk = decode_record(record.data, layout, base, own, used)
        require(len(chunk) == record.length, "a chunk of the length in its pack's table")
        layout.files[record.file].data[record.offset : record.offset + record.length] = chunk

    while waiting:
        decode(next(iter(waiting)))
    return used


def check_pins(pins: list[tuple[bytes, int]], records: list[Record]) -> None:
    require(len(pins) == len(records), "a pin for each record")
    for (checksum, depth), record in zip(pins, records, strict=True):
        cursor = Cursor(record.data)
        preamble = Cursor(cursor.sized())
        require(checksum == cursor.take(4), "the record that the summary pins")
        preamble.varint()
        preamble.take(8)
        require(bool(depth) == bool(preamble.varint()), "a depth in just the records that borrow")
        modes_seen.add(f"archive: depth {min(depth, 2)}")


def restore(data: bytes, base: Tensors | None = None) -> Model:
    manifest_bytes, records, summary_bytes = read_archive(data)
    manifest, summary = Cursor(manifest_bytes), read_summary(summary_bytes)
    layout = read_layout(manifest)
    files = layout.files
    require(summary.layout_bytes == manifest.data[: manifest.at], "the same layout twice")
    if layout.version > 1:
        check_pins(summary.pins, records)

    used = decode_records(records, layout, base or {})
    require(summary.steps == used, "the summary to list the steps that ran")
    for number, offset, length, source, start in layout.copies:
        modes_seen.add(f"archive: copy in format {layout.version}")
        files[number].data[offset : offset + length] = files[source].data[start : start + length]
    for number, file in enumerate(files):
        check_file(bytes(file.data), summary.digests[number], summary.states.get(number, []))
    tensors = read_tensors(manifest, layout)
    return Model(files, tensors, layout.traits, read_omissions(manifest, layout))
