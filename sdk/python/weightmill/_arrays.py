"""The arrays that tensors are decoded into.

They are NumPy's until they are delivered. The libraries are imported on first use, which keeps
the `weightmill` command quick to start.
"""

import importlib
import math
from collections.abc import Sequence
from typing import Any

from ._errors import UnsupportedTypeError, UsageError

_NUMPY_DTYPES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
}
# For each type that NumPy lacks, a stand-in of its size, and its name in ml_dtypes and PyTorch.
_OTHER_DTYPES = {
    "bf16": ("int16", "bfloat16"),
    "c32": ("int32", "complex32"),
    "f8_e4m3": ("int8", "float8_e4m3fn"),
    "f8_e4m3fnuz": ("int8", "float8_e4m3fnuz"),
    "f8_e5m2": ("int8", "float8_e5m2"),
    "f8_e5m2fnuz": ("int8", "float8_e5m2fnuz"),
    "f8_e8m0": ("int8", "float8_e8m0fnu"),
}
DTYPES = _NUMPY_DTYPES | {type: stand_in for type, (stand_in, _) in _OTHER_DTYPES.items()}

_ALIGNMENT = 64
_SMALL_BYTES = 256 * 2**10
_SLAB_BYTES = 32 * 2**20


def _slabs(sizes: Sequence[int]) -> list[list[int]]:
    """Groups the indexes of arrays that will share an allocation.

    First touching small pages costs as much as decoding, and only large allocations get huge
    ones. The smallest arrays stay apart, since each would keep a whole slab alive.
    """
    slabs: list[list[int]] = []
    shared: list[int] = []
    room = 0
    for index, size in enumerate(sizes):
        if not _SMALL_BYTES <= size < _SLAB_BYTES:
            slabs.append([index])
            continue
        if room <= 0:
            shared, room = [], _SLAB_BYTES
            slabs.append(shared)
        shared.append(index)
        room -= size
    return slabs


class Framework:
    def __init__(self, name: str, device: object) -> None:
        self._numpy = importlib.import_module("numpy")
        self._torch = None
        if name in ("pt", "torch", "pytorch"):
            self._torch = importlib.import_module("torch")
            self._device = self._torch.device(device)
        elif name not in ("np", "numpy"):
            raise UsageError(f"framework takes 'np' or 'pt', not {name!r}")
        elif str(device) != "cpu":
            raise UsageError(f"NumPy has no device {device!r}")

    def empty(self, forms: Sequence[tuple[tuple[int, ...], str]]) -> list[Any]:
        """A dirty array for each shape and type."""
        numpy = self._numpy
        sizes = [math.prod(shape) * numpy.dtype(DTYPES[type]).itemsize for shape, type in forms]
        arrays = [None] * len(forms)
        for members in _slabs(sizes):
            slab = numpy.empty(sum(sizes[index] + _ALIGNMENT for index in members), "uint8")
            address, offset = slab.ctypes.data, 0
            for index in members:
                offset += -(address + offset) % _ALIGNMENT
                shape, type = forms[index]
                arrays[index] = numpy.ndarray(shape, DTYPES[type], slab, offset)
                offset += sizes[index]
        return arrays

    def select(self, array: Any, index: tuple[Any, ...]) -> Any:
        """`array[index]`, in memory that holds nothing else."""
        view = self._numpy.asarray(array[index])
        is_whole = view.size == array.size and view.flags.c_contiguous
        return view if is_whole and min(view.strides, default=0) >= 0 else view.copy()

    def deliver(self, array: Any, type: str) -> Any:
        """The same memory in its true dtype and framework, or a copy on the device."""
        if self._torch:
            array = self._torch.from_numpy(array)
        if type in _OTHER_DTYPES:
            module = self._torch or importlib.import_module("ml_dtypes")
            _, name = _OTHER_DTYPES[type]
            if not hasattr(module, name):
                raise UnsupportedTypeError(f"{module.__name__} has no {name}; use raw()")
            array = array.view(getattr(module, name))
        return array.to(self._device) if self._torch else array
