"""Writes BF16 tensors in the layout of `torch.save`, so that the benchmarks need no PyTorch."""

import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray


def literal(value: object) -> bytes:
    """The opcodes that push a plain value: its pickle less the protocol mark and the stop."""
    return pickle.dumps(value, protocol=2)[2:-1]


def symbol(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def as_tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def tensor_record(key: int, values: NDArray[Any]) -> bytes:
    kind = symbol("torch", "BFloat16Storage")
    storage = as_tuple(literal("storage"), kind, *map(literal, (str(key), "cpu", values.size)))
    strides = tuple(stride // values.itemsize for stride in values.strides)
    hooks = symbol("collections", "OrderedDict") + as_tuple() + pickle.REDUCE
    view = map(literal, (0, values.shape, strides, False))
    arguments = as_tuple(storage + pickle.BINPERSID, *view, hooks)
    return symbol("torch._utils", "_rebuild_tensor_v2") + arguments + pickle.REDUCE


def save(tensors: Mapping[str, NDArray[Any]], path: Path) -> None:
    state = pickle.PROTO + b"\x02" + pickle.EMPTY_DICT
    for key, (name, values) in enumerate(tensors.items()):
        state += literal(name) + tensor_record(key, values) + pickle.SETITEM
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", state + pickle.STOP)
        for key, values in enumerate(tensors.values()):
            archive.writestr(f"archive/data/{key}", values.tobytes())
        archive.writestr("archive/version", "3\n")
