"""The arguments that several functions share, checked and made into fields of a request."""

import errno
import operator
import os
from collections.abc import Iterable
from typing import Literal, SupportsIndex, TypeAlias, TypedDict

from ._bridge import Field
from ._errors import MissingFileError, UsageError

AnyPath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = AnyPath | Iterable[AnyPath]
Globs: TypeAlias = str | Iterable[str]


class Options(TypedDict, total=False):
    base: Paths | None
    """The model to pack against, or that an archive needs: its folders, files or archives."""
    threads: int | None
    """By default, all that the process may use."""
    memory: int | None
    """A cap on working buffers, in bytes. By default, half the memory."""
    check: Literal["full", "fast"]
    """`fast` skips the trial decode when packing, and the SHA-256 check when restoring."""
    plugin_dirs: Paths


def path_field(path: AnyPath) -> bytes:
    encoded = os.fsencode(path)
    if not encoded or b"\0" in encoded:
        raise UsageError(f"{os.fspath(path)!r} is no path")
    return encoded


def input_field(path: AnyPath) -> bytes:
    encoded = path_field(path)
    try:
        if encoded != b"-":
            os.stat(encoded)
    except FileNotFoundError:
        raise MissingFileError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path)) from None
    except OSError:
        pass  # The library meets it too, and says what it was doing.
    return encoded


def inputs_field(paths: Paths) -> list[bytes]:
    listed = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
    return [input_field(path) for path in listed]


def optional_inputs_field(name: str, paths: Paths | None) -> list[bytes]:
    """An empty list, as from a glob that found nothing, must not pass for None."""
    if paths is None:
        return []
    if not (listed := inputs_field(paths)):
        raise UsageError(f"{name} lists no paths")
    return listed


def globs_field(globs: Globs) -> list[str]:
    listed = [globs] if isinstance(globs, str) else list(globs)
    for glob in listed:
        if not isinstance(glob, str):
            raise TypeError(f"a glob is a str, not {glob!r}")
    return listed


def share_field(part: tuple[int, int] | None) -> Field:
    if part is None:
        return False
    index, count = part
    return (True, operator.index(index), operator.index(count))


def count_field(name: str, count: int | None) -> int:
    if count is None:
        return 0
    if not isinstance(count, SupportsIndex) or operator.index(count) < 1:
        raise UsageError(f"{name} must be a whole number above 0, not {count!r}")
    return count


def options_field(options: Options) -> Field:
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    check = options.get("check", "full")
    if check not in ("full", "fast"):
        raise UsageError(f"check takes 'full' or 'fast', not {check!r}")
    return (
        count_field("threads", options.get("threads")),
        count_field("memory", options.get("memory")),
        check == "fast",
        inputs_field(options.get("plugin_dirs", ())),
        optional_inputs_field("base", options.get("base")),
    )
