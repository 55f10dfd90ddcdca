"""Calls bridge.cpp, which describes the messages. ctypes releases the GIL for each call."""

import ctypes
import logging
import operator
import threading
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import NoReturn, SupportsIndex, TypeAlias, TypeVar, cast

from ._errors import DamagedError, Error, PluginError, ResourceError, UsageError

PREFIX = Path(__file__).absolute().parent

Field: TypeAlias = "SupportsIndex | str | bytes | Handle | Sequence[Field]"
"""A list is sent with its length, a tuple as its members alone."""
T = TypeVar("T")

_REPLY, _FAILURE, _NOTE, _PROGRESS = range(4)
_NEVER, _NOW_AND_THEN, _EACH_PHASE_TOO = range(3)
_ERRORS: dict[int, type[Error]] = {2: DamagedError, 3: UsageError, 4: ResourceError}


class _Event(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("size", ctypes.c_uint64),
        ("proceed", ctypes.c_bool),
    )


_Listener = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_library = ctypes.CDLL(str(PREFIX / "lib" / "libweightmill_python.so"))
_new_handle = _library.weightmill_python_new_handle
_new_handle.argtypes, _new_handle.restype = (), ctypes.c_void_p
_delete_handle = _library.weightmill_python_delete_handle
_delete_handle.argtypes, _delete_handle.restype = (ctypes.c_void_p,), None
_call = _library.weightmill_python_call
_call.argtypes = (ctypes.c_char_p, ctypes.c_char_p, ctypes.c_uint64, _Listener, ctypes.c_int)
_call.restype = None


class Handle:
    """Room for an open model. A call holds a reference, so no other thread can close it early."""

    address = 0
    _delete = _delete_handle  # The module's names may be gone when the last handle dies.

    def __init__(self) -> None:
        self.address = _new_handle()
        if not self.address:
            raise MemoryError

    def __reduce__(self) -> NoReturn:
        """A copy would free the model a second time."""
        raise TypeError("what reads from an open model cannot be copied or pickled")

    def __del__(self) -> None:
        self._delete(self.address)


class Message:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def _take(self, size: int) -> bytes:
        self._position += size
        return self._data[self._position - size : self._position]

    def number(self) -> int:
        return int.from_bytes(self._take(8), "little")

    def text(self) -> str:
        return self._take(self.number()).decode(errors="surrogateescape")

    def items(self, read_one: Callable[[], T]) -> tuple[T, ...]:
        return tuple([read_one() for _ in range(self.number())])


def _encode(field: Field, out: bytearray) -> bytearray:
    if isinstance(field, str):
        field = field.encode(errors="surrogateescape")
    if isinstance(field, bytes | list):
        _encode(len(field), out)
    if isinstance(field, bytes):
        out += field
    elif isinstance(field, Sequence):
        for member in field:
            _encode(member, out)
    elif isinstance(field, Handle):
        _encode(field.address, out)
    elif 0 <= (number := operator.index(field)) < 2**64:
        out += number.to_bytes(8, "little")
    else:
        raise UsageError(f"{number} is out of range")
    return out


def _listen(
    outcome: list[Message | BaseException], on_progress: Callable[[Message], object] | None
) -> Generator[None, int, None]:
    """Handles the events of one call.

    ctypes swallows what a callback raises, and Ctrl-C raises KeyboardInterrupt as a function
    starts, ahead of any `try`. A generator resumes inside its `try`.
    """
    try:
        while True:
            event = _Event.from_address((yield))
            message = Message(ctypes.string_at(event.data, event.size))
            if event.kind == _REPLY:
                outcome.append(message)
            elif event.kind == _FAILURE:
                outcome.append(_ERRORS.get(message.number(), PluginError)(message.text()))
            elif event.kind == _NOTE:
                logging.getLogger("weightmill").warning("%s", message.text())
            elif on_progress is not None:
                on_progress(message)
            event.proceed = True
    except GeneratorExit:
        raise
    except BaseException as error:
        outcome.append(error)
    yield


def call(
    operation: str, *fields: Field, on_progress: Callable[[Message], object] | None = None
) -> Message:
    request = bytes(_encode(fields, bytearray()))
    gets_signals = threading.get_ident() == threading.main_thread().ident
    pace = _EACH_PHASE_TOO if on_progress else _NOW_AND_THEN if gets_signals else _NEVER
    outcome: list[Message | BaseException] = []
    listener = _listen(outcome, on_progress)
    next(listener)
    if not outcome:  # Unless a signal has struck already.
        _call(operation.encode(), request, len(request), _Listener(listener.send), pace)
    if outcome and isinstance(outcome[-1], Message):
        return outcome[-1]
    # Only a second Ctrl-C, within the handler of the first, leaves no outcome.
    raise cast(BaseException, outcome.pop()) if outcome else KeyboardInterrupt
