"""A model's folder as transformers sees it, within any input."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import _arguments as arguments
from ._arguments import Inputs, Options
from ._errors import DamagedError, UsageError
from ._lent import Lent
from ._listing import list_files
from ._model import File, Model
from ._tensors import TensorSlice, safe_open

# These never go to disk, nor does any other large file.
_WEIGHTS = (
    *(".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".distcp", ".index.json", ".gguf", ".mill"),
    *(".onnx", ".onnx_data", ".h5", ".msgpack", ".ot", ".tflite", ".npy", ".npz"),
)
_LARGEST_SMALL_FILE = 128 * 2**20
_FOR_A_MODEL = ("config.json", ".py", "requirements.txt")


def _without_secrets(name: str) -> str:
    """transformers keeps the name in what it loads, and may save it or print it."""
    return re.sub(r"^(\w[\w+.-]*://)(?:[^/?#]*@)?([^?]*).*", r"\1\2", name, flags=re.DOTALL)


class Pretrained:
    def __init__(self, source: Inputs, path: str, options: Options) -> None:
        """`path` is of the folder, or of a file of weights in it."""
        self._inputs = arguments.each_input(source)
        base = options.get("base")
        options["base"] = None if base is None else arguments.each_input(base)
        options["exclude"] = list(
            map(os.fsdecode, arguments.globs_field(options.get("exclude", ())))
        )
        self._options = options
        self._files = {file.path: file for file in list_files(self._inputs, **options)}
        path = posixpath.normpath(path)
        self._chosen = path if path in self._files else None
        folder = posixpath.dirname(path) if self._chosen else path
        self._prefix = "" if folder in ("", ".") else f"{folder}/"
        first = self._inputs[0]
        is_named = isinstance(first, str | bytes | os.PathLike)
        self.name = _without_secrets(os.fsdecode(first)) if is_named else ""
        if not any(file.startswith(self._prefix) for file in self._files):
            raise UsageError(f"there is no file or folder {path!r} in {self.name or 'the input'!r}")

    def existing(self, names: Iterable[str]) -> list[str]:
        return [self._prefix + name for name in names if self._prefix + name in self._files]

    def _unchanged(self, files: list[File]) -> list[File]:
        """The source is opened more than once, and a save in between would mix two models."""
        for file in files:
            first = self._files.get(file.path, file)
            if (first.size, first.sha256 or file.sha256) != (
                file.size,
                file.sha256 or first.sha256,
            ):
                raise DamagedError(f"{self.name or 'the input'!r} changed while it was being read")
        return files

    def is_gguf(self) -> bool:
        """Whether the chosen weights, or all that there are, have that format."""
        names = [self._chosen] if self._chosen else self._files
        ends = {posixpath.splitext(name)[1] for name in names if name.startswith(self._prefix)}
        return ends & {".gguf", ".safetensors", ".bin"} == {".gguf"}

    def copy_small_files(self, folder: Path, only_for_model: bool) -> None:
        lent, excluded = Lent(), [*self._options["exclude"], *(f"*{end}" for end in _WEIGHTS)]
        options: Any = {**self._options, "exclude": excluded}
        inputs = arguments.inputs_field(self._inputs, lent)
        model = Model.open({"input": inputs, **arguments.shared_keys(options, lent)}, lent)
        for file in self._unchanged(model.files()):
            is_wanted = file.path.startswith(self._prefix) and file.size <= _LARGEST_SMALL_FILE
            if only_for_model:
                is_wanted = is_wanted and file.path.endswith(_FOR_A_MODEL)
            if is_wanted and (not file.format or file.path.endswith(".json")):
                copy = folder / file.path.removeprefix(self._prefix)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(model.read_file(file))

    def files_of_weights(
        self, named: str | None, variant: str | None, use_safetensors: bool | None
    ) -> list[str]:
        """The file or index that transformers would take, alone in a list."""
        if self._chosen:
            return [self._chosen]
        names = ["model.safetensors", "model.safetensors.index.json"] * (
            use_safetensors is not False
        )
        names += ["pytorch_model.bin", "pytorch_model.bin.index.json"] * (not use_safetensors)
        if variant is not None:
            names = [f".{variant}".join(posixpath.splitext(name)) for name in names]
        names = [named] if named else names
        if not (found := self.existing(names)):
            raise UsageError(f"there is no {' or '.join(names)}; name the weights with model=")
        return found[:1]

    def slices(self, files: list[str]) -> dict[str, TensorSlice]:
        slices: dict[str, TensorSlice] = {}
        for file in files:
            with safe_open(self._inputs, "pt", model=file, **self._options) as opened:
                self._unchanged(opened._model.files())
                # transformers would fill the gaps with random weights.
                for lost in opened.omitted():
                    raise DamagedError(f"the model lacks {lost.name!r}: {lost.cause}")
                slices |= {name: opened.get_slice(name) for name in opened}
        return slices
