"""Builds PyTorch checkpoints without torch, for the cases that torch would not write."""

import io
import pickle
import zipfile
from dataclasses import dataclass

import numpy as np


def zipped(members, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@dataclass
class View:
    """An F32 tensor, whether or not it fits its storage."""

    storage: bytes | None
    shape: tuple
    strides: tuple
    offset: int = 0


def checkpoint(value):
    """What torch.save would write, where arrays and views stand for tensors."""
    storages = {}

    def plain(item):
        return pickle.dumps(item, 2)[2:-1]

    def dump(item):
        if isinstance(item, np.ndarray):
            strides = tuple(stride // 4 for stride in item.strides)
            item = View(item.astype(np.float32, casting="no").tobytes(), item.shape, strides)
        if isinstance(item, dict):
            return b"}(" + b"".join(plain(key) + dump(item[key]) for key in item) + b"u"
        if not isinstance(item, View):
            return plain(item)
        key = str(len(storages))
        storages[f"m/data/{key}"] = item.storage
        storage = b"(%sctorch\nFloatStorage\n%s%sK\0tQ" % tuple(map(plain, ["storage", key, "cpu"]))
        arguments = b"".join(map(plain, [item.offset, item.shape, item.strides, False, {}]))
        return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + arguments + b"tR"

    members = {"m/data.pkl": b"\x80\2" + dump(value) + b".", **storages}
    return zipped({name: data for name, data in members.items() if data is not None})
