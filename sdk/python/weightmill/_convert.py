"""Whole files: the program's convert, pack, unpack and verify."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from . import _arguments as arguments
from ._arguments import AnyPath, Globs, Options, Paths
from ._bridge import Field, Message, call
from ._errors import DamagedError, Failure, UsageError

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Progress:
    phase: str
    done: int
    total: int
    """In bytes; 0 while unknown."""


class JobOptions(Options, total=False):
    exclude: Globs
    """Files to leave out, and in an export tensors too."""
    part: tuple[int, int] | None
    """Does only share I of N, from 1."""
    progress: Callable[[Progress], object] | None
    """Called on this thread. What it raises stops the work, leaves no output, and is passed on."""


@dataclass(frozen=True)
class ConvertResult:
    input_bytes: int
    output_bytes: int
    files: int
    tensors: int
    seconds: float
    outputs: tuple[Path, ...]
    lost: tuple[Failure, ...]
    """What a salvage could not restore."""
    exact: bool
    """The output keeps whole files. An export of tensors does not."""


@dataclass(frozen=True)
class VerifyResult:
    bytes: int
    files: int
    digests: int
    """The files that were compared with a recorded SHA-256."""
    tensors: int
    seconds: float


def _run(operation: str, before: Field, after: Field, options: JobOptions) -> Message:
    exclude = arguments.globs_field(options.pop("exclude", ()))
    part = arguments.share_field(options.pop("part", None))
    progress = options.pop("progress", None)

    def report(event: Message) -> None:
        if progress is not None:
            progress(Progress(event.text(), event.number(), event.number()))

    fields = (before, exclude, part, after, arguments.options_field(options))
    return call(operation, fields, on_progress=None if progress is None else report)


def _failures(reply: Message) -> tuple[Failure, ...]:
    return reply.items(lambda: Failure(reply.text(), reply.text()))


def _setting(name: str, value: str | int | bool) -> str:
    return f"{name}={str(value).lower() if isinstance(value, bool) else value}"


def convert(
    source: Paths,
    output: AnyPath,
    recipe: AnyPath = "default",
    *,
    settings: Mapping[str, str | int | bool] | None = None,
    tensors: Globs = (),
    volume_size: int | None = None,
    force: bool = False,
    allow_damaged: bool = False,
    salvage: bool = False,
    exact_only: bool = False,
    **options: Unpack[JobOptions],
) -> ConvertResult:
    """Packs, restores, recompresses or exports, as a recipe says.

    `recipe` is a bundled name or a file, `settings` overrides its parameters, as in
    `{"zstd.level": 9}`, and `tensors` chooses what to export. `exact_only` refuses an export.
    """
    what = (
        arguments.inputs_field(source),
        arguments.path_field(output),
        arguments.path_field(recipe),
        [_setting(*setting) for setting in (settings or {}).items()],
        arguments.globs_field(tensors),
    )
    flags = (bool(force), bool(allow_damaged), bool(salvage), bool(exact_only))
    reply = _run(
        "convert", what, (arguments.count_field("volume_size", volume_size), flags), options
    )
    return ConvertResult(
        input_bytes=reply.number(),
        output_bytes=reply.number(),
        files=reply.number(),
        tensors=reply.number(),
        seconds=reply.number() / 1e9,
        outputs=reply.items(lambda: Path(reply.text())),
        lost=_failures(reply),
        exact=bool(reply.number()),
    )


def pack(
    source: Paths,
    output: AnyPath,
    recipe: AnyPath = "default",
    *,
    settings: Mapping[str, str | int | bool] | None = None,
    volume_size: int | None = None,
    force: bool = False,
    allow_damaged: bool = False,
    **options: Unpack[JobOptions],
) -> ConvertResult:
    """Compresses files and folders into an archive that restores them byte for byte."""
    return convert(
        source,
        output,
        recipe,
        settings=settings,
        volume_size=volume_size,
        force=force,
        allow_damaged=allow_damaged,
        exact_only=True,
        **options,
    )


def unpack(
    archive: Paths,
    output: AnyPath,
    *,
    force: bool = False,
    salvage: bool = False,
    **options: Unpack[JobOptions],
) -> ConvertResult:
    """Restores the files of an archive, or of its volumes, into the folder `output`.

    With `salvage`, it takes the intact files of a damaged archive and lists the rest as `lost`.
    """
    return convert(archive, output, "unpack", force=force, salvage=salvage, **options)


def verify(
    source: Paths,
    *,
    against: Paths | None = None,
    sha256: Mapping[str, str] | None = None,
    **options: Unpack[JobOptions],
) -> VerifyResult:
    """Checks an archive or a model, and raises DamagedError unless all is well.

    `against` must hold the same files. `sha256` gives tensors' digests in hex, and then whole files
    are checked only if there is an `against`.
    """
    if sha256 is not None and not sha256:
        raise UsageError("sha256 lists no tensors")
    what = (
        arguments.inputs_field(source),
        arguments.optional_inputs_field("against", against),
    )
    digests = [(str(name), str(digest)) for name, digest in (sha256 or {}).items()]
    reply = _run("verify", what, digests, options)
    result = VerifyResult(
        bytes=reply.number(),
        files=reply.number(),
        digests=reply.number(),
        tensors=reply.number(),
        seconds=reply.number() / 1e9,
    )
    if failures := _failures(reply):
        more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
        error = DamagedError(failures[0].cause + more)
        error.failures = failures
        raise error
    return result
