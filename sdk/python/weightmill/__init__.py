"""Packs model weights without loss, and reads tensors from archives without unpacking them."""

from ._bridge import call as _call
from ._convert import ConvertResult, Progress, VerifyResult, convert, pack, unpack, verify
from ._errors import (
    DamagedError,
    Error,
    Failure,
    MissingFileError,
    MissingTensorError,
    PluginError,
    ResourceError,
    UnsupportedTypeError,
    UsageError,
)
from ._model import Part, TensorInfo
from ._tensors import TensorSlice, load_file, safe_open

__version__ = _call("version").text()

__all__ = [
    "ConvertResult",
    "DamagedError",
    "Error",
    "Failure",
    "MissingFileError",
    "MissingTensorError",
    "Part",
    "PluginError",
    "Progress",
    "ResourceError",
    "TensorInfo",
    "TensorSlice",
    "UnsupportedTypeError",
    "UsageError",
    "VerifyResult",
    "convert",
    "load_file",
    "pack",
    "safe_open",
    "unpack",
    "verify",
]
