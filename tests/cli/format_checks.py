"""What the tests of the file formats share."""

import json
import struct
import tempfile
from pathlib import Path

import safetensors

FIXTURES = Path(__file__).parents[1] / "fixtures" / "formats"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


def written(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def framed(header, data=b""):
    """A safetensors file with this header, which is a dict or the very bytes."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(dtype, shape, begin, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def load(data):
    """The tensors of a safetensors file by the package, in the form of expected.json."""
    return {
        name: {"dtype": tensor["dtype"], "shape": tensor["shape"], "hex": tensor["data"].hex()}
        for name, tensor in safetensors.deserialize(data)
    }


def header_of(data):
    return json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])


def listed(wm, path):
    """The rows of `inspect --jsonl`, by name."""
    return {row["name"]: row for row in wm.tensors(path)}


def converted(wm, path, recipe, *options):
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        wm("convert", path, "--recipe", recipe, "-o", out, *options)
        return out.read_bytes()


def refusal(wm, path, recipe="store", *options, status=1):
    """The message of a conversion that must fail and leave nothing."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        result = wm("convert", path, "--recipe", recipe, "-o", out, *options, status=status)
        assert not list(Path(scratch).iterdir())
        return result.stderr


def assert_restored(wm, path, *options):
    with tempfile.TemporaryDirectory() as scratch:
        archive, out = Path(scratch, "a.mill"), Path(scratch, "out")
        wm("pack", path, "-o", archive, *options)
        wm("unpack", archive, "-o", out)
        sources = sorted(path.iterdir()) if path.is_dir() else [path]
        assert {p.name: p.read_bytes() for p in out.iterdir()} == {
            p.name: p.read_bytes() for p in sources
        }
