"""Arrays of NumPy and PyTorch, each of which is imported only when it is asked for."""

import importlib
from typing import Any, Protocol

from ._errors import UnsupportedTypeError, UsageError

# NumPy, with ml_dtypes, and PyTorch spell these alike.
DTYPES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (32, 64, 128)},
    "bf16": "bfloat16",
    "f8_e4m3": "float8_e4m3fn",
    "f8_e4m3fnuz": "float8_e4m3fnuz",
    "f8_e5m2": "float8_e5m2",
    "f8_e5m2fnuz": "float8_e5m2fnuz",
    "f8_e8m0": "float8_e8m0fnu",
}


class Framework(Protocol):
    def empty(self, shape: tuple[int, ...], type: str) -> tuple[Any, int, int]:
        """A dirty array on the CPU, its address and its size in bytes."""

    def select(self, array: Any, index: tuple[Any, ...]) -> Any:
        """`array[index]`, in memory that holds nothing else."""

    def deliver(self, array: Any) -> Any:
        """Moves it to the device."""


def _dtype(module: Any, type: str) -> Any:
    dtype = getattr(module, DTYPES[type], None)
    if dtype is None:
        raise UnsupportedTypeError(f"{module.__name__} has no {DTYPES[type]}; use raw()")
    return dtype


class NumPy:
    def __init__(self, device: object) -> None:
        if str(device) != "cpu":
            raise UsageError(f"NumPy has no device {device!r}")
        self._numpy = importlib.import_module("numpy")

    def empty(self, shape: tuple[int, ...], type: str) -> tuple[Any, int, int]:
        is_extra = type.startswith(("bf16", "f8_", "c32"))
        dtype = _dtype(importlib.import_module("ml_dtypes"), type) if is_extra else DTYPES[type]
        array = self._numpy.empty(shape, dtype)
        return array, array.ctypes.data, array.nbytes

    def select(self, array: Any, index: tuple[Any, ...]) -> Any:
        view = self._numpy.asarray(array[index])
        return view if view.size == array.size and view.flags.c_contiguous else view.copy()

    def deliver(self, array: Any) -> Any:
        return array


class PyTorch:
    def __init__(self, device: object) -> None:
        self._torch = importlib.import_module("torch")
        self._device = self._torch.device(device)

    def empty(self, shape: tuple[int, ...], type: str) -> tuple[Any, int, int]:
        # The default device may be one whose addresses are not ours to write.
        array = self._torch.empty(shape, dtype=_dtype(self._torch, type), device="cpu")
        if array.__class__ is not self._torch.Tensor:
            raise UsageError("tensors cannot be read while PyTorch makes fake ones")
        return array, array.data_ptr(), array.numel() * array.element_size()

    def select(self, array: Any, index: tuple[Any, ...]) -> Any:
        view = array[index]
        if view.numel() == array.numel() and view.is_contiguous():
            return view
        return view.clone(memory_format=self._torch.contiguous_format)

    def deliver(self, array: Any) -> Any:
        return array.to(self._device)


def framework_named(name: str, device: object) -> Framework:
    if name in ("np", "numpy"):
        return NumPy(device)
    if name in ("pt", "torch", "pytorch"):
        return PyTorch(device)
    raise UsageError(f"framework takes 'np' or 'pt', not {name!r}")
