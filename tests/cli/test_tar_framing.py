"""The .mill framing, against stock tar and against archives built from docs/archive-format.md."""

import ctypes
import ctypes.util
import struct
import tarfile

import pytest
from containers import members_of, stock, write_tree
from format_checks import converted, refusal

XXH3 = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_64bits
XXH3.argtypes, XXH3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
HEADER, PACK = "weightmill-archive.txt", "pack-000000"


def checksummed(data):
    return data + struct.pack("<Q", XXH3(data, len(data)))


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        while number > 0x7F:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def sized(data):
    return varints(len(data)) + data


def compressed(content, declared=None):
    return varints(declared or len(content)) + sized(stock("zstd", data=content))


def resealed(section, body, declared=None):
    """A section of the same kind and archive, with another body and right checksums."""
    sizes = struct.pack("<QQ", declared or len(body), XXH3(body, len(body)))
    return checksummed(section[:16] + sizes) + body


def assembled(members):
    """An archive of these members. The index, given as its section, gets padding and a locator."""
    out = b""
    for name, data in members.items():
        if name == "index":
            data += bytes(-(len(data) + 24) % 512)
            data += checksummed(b"\x89WMILL-L" + struct.pack("<Q", len(out)))
        info = tarfile.TarInfo(name)
        info.size = len(data)
        out += info.tobuf(tarfile.USTAR_FORMAT) + data + bytes(-len(data) % 512)
    return out + bytes(1024)


@pytest.fixture
def archive(wm, tmp_path):
    return converted(wm, write_tree(tmp_path / "in", {"a.txt": b"some text"}), "store")


@pytest.fixture
def members(archive):
    found = members_of(archive)
    found["index"] = found["index"][: 40 + struct.unpack_from("<Q", found["index"], 16)[0]]
    return found


def refused(wm, tmp_path, members, status=1):
    path = tmp_path / "bad.mill"
    path.write_bytes(assembled(members))
    return refusal(wm, path, "unpack", status=status)


def test_tar_lists_the_members_and_the_framing_is_as_documented(archive, members):
    assert stock("tar", "t", data=archive).decode().split() == [HEADER, "catalog", PACK, "index"]
    assert b"weightmill unpack" in members[HEADER]
    assert resealed(members["catalog"], members["catalog"][40:]) == members["catalog"]
    assert assembled(members) == archive


def test_a_later_format_asks_for_a_newer_weightmill(wm, tmp_path, members):
    text = b"weightmill archive, format 2\n"
    members[HEADER] = text + b"xxh3 %016x\n" % XXH3(text, len(text))
    assert "a newer weightmill is needed" in refused(wm, tmp_path, members, status=3)


def test_a_tar_that_was_ended_early_is_truncated(wm, tmp_path, members):
    del members["index"]
    assert "truncated" in refused(wm, tmp_path, members)


@pytest.mark.parametrize(
    ("name", "body", "declared"),
    [
        ("catalog", b"", 2**40),
        ("catalog", compressed(b"x", declared=2**40), None),
        ("catalog", compressed(bytes(2 << 20)), None),
        ("index", compressed(sized(varints(2600) + sized(varints(2**40))) + sized(b"")), None),
    ],
    ids=["body", "content", "expansion", "records"],
)
def test_declared_sizes_past_the_limits_are_refused(wm, tmp_path, members, name, body, declared):
    members[name] = resealed(members[name], body, declared)
    path = tmp_path / "bad.mill"
    path.write_bytes(assembled(members))
    assert "past the limit" in wm("inspect", path, status=1).stderr


def test_an_index_that_disagrees_with_the_packs_fails_verify(wm, tmp_path, members):
    index = compressed(sized(varints(2**40) + sized(varints(1, 0, 0, 9, 20))) + sized(b""))
    members["index"] = resealed(members["index"], index)
    path = tmp_path / "bad.mill"
    path.write_bytes(assembled(members))
    assert "disagrees with the packs" in wm("verify", path, status=1).stderr
    assert "where none can be" in wm("inspect", path, status=1).stderr
