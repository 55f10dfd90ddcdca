"""Single tensors, through an interface shaped like that of safetensors."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import numbers
import operator
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _arguments as arguments
from ._arguments import Options, Paths
from ._arrays import DTYPES, Framework
from ._errors import DamagedError, MissingTensorError, UnsupportedTypeError, UsageError
from ._model import Model, Read, Tensor, TensorInfo

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class TensorSlice:
    """A tensor that is read only as far as it is indexed."""

    def __init__(self, tensor: Tensor, framework: Framework) -> None:
        self._tensor = tensor
        self._framework = framework

    def get_shape(self) -> list[int]:
        return list(self._tensor.info.shape)

    def get_dtype(self) -> str:
        """Of the values, as safetensors spells it: F32 for a quantised tensor."""
        return self._tensor.info.type.upper()

    def __getitem__(self, key: Any) -> Any:
        model, number, info = self._tensor
        index = key if isinstance(key, tuple) else (key,)
        first_item, shape, rest = _narrow(info.shape, index)
        [array] = self._framework.empty([(shape, info.type)])
        if array.size:
            model.read([Read(number, first_item * array.itemsize, array.ctypes.data, array.nbytes)])
        return self._framework.deliver(self._framework.select(array, rest), info.type)


def _narrow(
    shape: tuple[int, ...], index: tuple[Any, ...]
) -> tuple[int, tuple[int, ...], tuple[Any, ...]]:
    """The one run of items that an index needs: its start, its shape and the index into it."""
    first_item = 0
    # Beside an array, an integer is an array index too, so it must keep its place.
    kept: list[Any] = []
    for axis, (size, key) in enumerate(zip(shape, index, strict=False)):
        stride = math.prod(shape[axis + 1 :])
        if isinstance(key, slice):
            rows = range(size)[key]
            low, high = sorted((rows[0], rows[-1])) if rows else (0, -1)
            run = (*[1] * axis, high + 1 - low, *shape[axis + 1 :])
            return (
                first_item + low * stride,
                run,
                (*kept, slice(None, None, rows.step), *index[axis + 1 :]),
            )
        if not isinstance(key, numbers.Integral) or isinstance(key, bool):
            break
        if not -size <= operator.index(key) < size:
            raise IndexError(f"index {key} is out of bounds for axis {axis} with size {size}")
        first_item += operator.index(key) % size * stride
        kept.append(0)
    return first_item, (*[1] * len(kept), *shape[len(kept) :]), (*kept, *index[len(kept) :])


def _anchored(paths: list[bytes]) -> list[str]:
    """The same paths from any working folder."""
    return [
        os.fsdecode(path if path == b"-" else Path(os.fsdecode(path)).absolute()) for path in paths
    ]


class safe_open:
    """Opens an archive, its volumes, a folder or any model file, reading only headers.

    Threads and forked processes may share it. A pickled copy opens the same paths again.
    """

    def __init__(
        self,
        filename: Paths,
        framework: str = "np",
        device: object = "cpu",
        **options: Unpack[Options],
    ) -> None:
        inputs = arguments.inputs_field(filename)
        base = arguments.optional_inputs_field("base", options.get("base"))
        plugin_dirs = arguments.inputs_field(options.get("plugin_dirs", ()))
        options["base"] = _anchored(base) or None
        options["plugin_dirs"] = _anchored(plugin_dirs)
        self._reopen = functools.partial(safe_open, _anchored(inputs), framework, device, **options)
        self._framework = Framework(framework, "cpu" if device is None else device)
        fields = arguments.options_field(options)
        self._stored: Model | None = Model.open(inputs, fields, has_base=bool(base))
        self._dequantised: Model | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reopen, ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the files, as soon as no read is running and no slice is left."""
        self._stored = self._dequantised = None

    @property
    def _model(self) -> Model:
        if (model := self._stored) is None:
            raise UsageError("the model is closed")
        return model

    def keys(self) -> list[str]:
        """The tensors' names, sorted."""
        return sorted(self._model.files_of_tensors())

    def offset_keys(self) -> list[str]:
        """The tensors' names, in stored order."""
        return list(self._model.files_of_tensors())

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: str) -> bool:
        try:
            return bool(self._model.find(name))
        except MissingTensorError:
            return False

    def metadata(self) -> dict[str, str] | None:
        """What the files that hold tensors say, less the keys on which they disagree."""
        files = set(self._model.files_of_tensors().values())
        values: dict[str, set[str]] = {}
        for file, key, value in self._model.attributes():
            if file in files or not files:
                values.setdefault(key, set()).add(value)
        return {key: found.pop() for key, found in values.items() if len(found) == 1} or None

    def info(self, name: str) -> TensorInfo:
        return self._model.find(name)[0].info

    def raw(self, name: str) -> bytearray:
        """The tensor's bytes in its stored type, row-major."""
        [(model, number, info)] = self._model.find(name)
        data = bytearray(info.nbytes)
        if data:
            address = ctypes.addressof(ctypes.c_char.from_buffer(data))
            model.read([Read(number, 0, address, len(data))])
        return data

    def sha256(self, name: str) -> str:
        """The digest of `raw(name)` in hex, computed a chunk at a time."""
        [(model, number, _)] = self._model.find(name)
        return model.sha256(number)

    def get_tensor(self, name: str) -> Any:
        """The tensor in memory of its own. A quantised one comes as float32."""
        return self._load([name])[name]

    def get_tensors(self) -> dict[str, Any]:
        """Every tensor. Faster than one at a time, since the threads share small ones too."""
        return self._load(self.offset_keys())

    def get_slice(self, name: str) -> TensorSlice:
        return TensorSlice(self._as_numbers(*self._model.find(name)), self._framework)

    def _load(self, names: list[str]) -> dict[str, Any]:
        tensors = [self._as_numbers(tensor) for tensor in self._model.find(*names)]
        arrays = self._framework.empty([(t.info.shape, t.info.type) for t in tensors])
        reads: dict[Model, list[Read]] = {}
        for (model, number, _), array in zip(tensors, arrays, strict=True):
            reads.setdefault(model, []).append(Read(number, 0, array.ctypes.data, array.nbytes))
        for model, batch in reads.items():
            model.read(batch)
        return {
            info.name: self._framework.deliver(array, info.type)
            for (_, _, info), array in zip(tensors, arrays, strict=True)
        }

    def _as_numbers(self, stored: Tensor) -> Tensor:
        """The tensor in a type that arrays have."""
        if stored.info.type in DTYPES:
            return stored
        viewed = self._dequantised or stored.model.through("safetensors")
        self._dequantised = viewed
        with contextlib.suppress(DamagedError):  # The view's refusal.
            [computed] = viewed.find(stored.info.name)
            if computed.info.type in DTYPES:
                return computed
        raise UnsupportedTypeError(
            f"tensor {stored.info.name!r}: no array can be made of the type {stored.info.dtype}; "
            "raw() gives its bytes"
        )


def load_file(
    filename: Paths, *, framework: str = "np", device: object = "cpu", **options: Unpack[Options]
) -> dict[str, Any]:
    """Every tensor of whatever `safe_open` opens."""
    with safe_open(filename, framework, device, **options) as model:
        return model.get_tensors()
