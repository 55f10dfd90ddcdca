"""The layout and its extensions, after docs/archive-records.md."""

from dataclasses import dataclass, field

from .cursor import Cursor, modes_seen, require

KINDS = ["file", "executable", "folder"]
Range = tuple[int, int, int]  # A file, an offset and a length.


@dataclass
class File:
    path: bytes
    kind: str
    data: bytearray


@dataclass
class Traits:
    mode: int
    modified: int
    link: bytes


@dataclass
class Layout:
    version: int
    largest_chunk: int
    files: list[File]
    copies: list[list[int]]
    references: dict[Range, list[Range]] = field(default_factory=dict)
    bases: dict[bytes, bytes] = field(default_factory=dict)  # Identities, by name.
    traits: dict[bytes, Traits] = field(default_factory=dict)
    largest_loan: int = 0


def read_extensions(cursor: Cursor, known: set[int]) -> dict[int, Cursor]:
    bodies = {cursor.varint(): Cursor(cursor.sized()) for _ in range(cursor.varint())}
    require(list(bodies) == sorted(bodies), "extensions in the order of their tags")
    require(all(tag in known or tag % 2 == 0 for tag in bodies), "no unknown odd tag")
    modes_seen.update(f"archive: extension {tag}" for tag in bodies)
    return bodies


def read_references(body: Cursor) -> dict[Range, list[Range]]:
    references = {}
    file = end = 0
    for _ in range(body.varint()):
        step = body.varint()
        file, offset = file + step, (0 if step else end) + body.varint()
        end = offset + body.varint()
        references[file, offset, end - offset] = [
            (body.varint(), body.varint(), body.varint()) for _ in range(body.varint())
        ]
    body.finish()
    return references


def read_traits(body: Cursor) -> dict[bytes, Traits]:
    traits = {}
    for _ in range(body.varint()):
        path, mode, modified = body.sized(), body.varint(), body.take(8)
        traits[path] = Traits(mode, int.from_bytes(modified, "little", signed=True), body.sized())
    body.finish()
    return traits


def read_layout(cursor: Cursor) -> Layout:
    """Its files are filled with zeros."""
    version = cursor.varint()
    require(version in (1, 2), "version 1 or 2 of the layout")
    largest_chunk = cursor.varint()
    files = [
        File(cursor.sized(), KINDS[cursor.varint()], bytearray(cursor.varint()))
        for _ in range(cursor.varint())
    ]
    for file in files:
        modes_seen.add(f"archive: {file.kind} in format {version}")
        require(not {b"", b".", b".."} & set(file.path.split(b"/")), "a relative path")
    copies = [[cursor.varint() for _ in range(5)] for _ in range(cursor.varint())]
    if volumes := cursor.varint():
        modes_seen.add(f"archive: volume in format {version}")
        cursor.varint()
        cursor.take(8 + 8 * volumes)
    layout = Layout(version, largest_chunk, files, copies)
    extensions = read_extensions(cursor, {1, 3}) if version > 1 else {}
    if body := extensions.get(1):
        layout.references = read_references(body)
    if body := extensions.get(3):
        layout.bases = {body.sized(): body.take(32) for _ in range(body.varint())}
    if body := extensions.get(4):
        layout.traits = read_traits(body)
    if body := extensions.get(6):
        layout.largest_loan = body.varint()
    return layout
