"""weightmill::Model, which knows bytes and no arrays."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ._bridge import Field, Handle, Message, call
from ._errors import MissingTensorError, UsageError


@dataclass(frozen=True)
class Part:
    name: str
    type: str
    nbytes: int


@dataclass(frozen=True)
class TensorInfo:
    """A tensor as it is stored."""

    name: str
    dtype: str
    """As its format spells it: BF16, Q4_K."""
    type: str
    """As recipes match it: bf16, q4_k."""
    shape: tuple[int, ...]
    """Outermost first, in GGUF too."""
    nbytes: int
    file: str
    parts: tuple[Part, ...]
    """What `raw` lays end to end: one part as a rule, codes and scales for WALB1G1."""


class Tensor(NamedTuple):
    model: Model
    number: int
    info: TensorInfo


class Read(NamedTuple):
    tensor: int
    offset: int
    address: int
    size: int


class Model:
    def __init__(self) -> None:
        self._handle = Handle()

    @staticmethod
    def open(inputs: list[bytes], options: Field, has_base: bool) -> Model:
        model = Model()
        reply = call("open", model._handle, inputs, options)
        if not reply.number():
            raise UsageError(f"there is no model in {os.fsdecode(b', '.join(inputs))!r}")
        for _ in range(reply.number()):
            archive = reply.text()
            base = reply.items(lambda: f"{reply.text()!r} with SHA-256 {reply.text()}")
            if base and not has_base:
                raise UsageError(
                    f"{archive!r} needs the base model that it was packed against "
                    f"({', '.join(base)}); name that with base="
                )
        return model

    def through(self, recipe: str) -> Model:
        viewed = Model()
        call("through", self._handle, viewed._handle, recipe)
        return viewed

    def files_of_tensors(self) -> dict[str, str]:
        """By the tensors' names, in stored order."""
        reply = call("list", self._handle)
        return dict(reply.items(lambda: (reply.text(), reply.text())))

    def attributes(self) -> tuple[tuple[str, str, str], ...]:
        """Each as file, key and value."""
        reply = call("attributes", self._handle)
        return reply.items(lambda: (reply.text(), reply.text(), reply.text()))

    def find(self, *names: str) -> list[Tensor]:
        for name in names:
            if not isinstance(name, str):
                raise TypeError(f"a tensor's name is a str, not {name!r}")
        reply = call("find", self._handle, list(names))
        return [self._tensor_in(reply, name) for name in names]

    def _tensor_in(self, reply: Message, name: str) -> Tensor:
        if not reply.number():
            raise MissingTensorError(f"there is no tensor {name!r}")
        number = reply.number()
        info = TensorInfo(
            name=name,
            dtype=reply.text(),
            type=reply.text(),
            shape=reply.items(reply.number),
            nbytes=reply.number(),
            file=reply.text(),
            parts=reply.items(lambda: Part(reply.text(), reply.text(), reply.number())),
        )
        return Tensor(self, number, info)

    def read(self, reads: Iterable[Read]) -> None:
        """Decodes to addresses, on all threads. The caller keeps their owners alive."""
        call("read", self._handle, list(reads))

    def sha256(self, tensor: int) -> str:
        return call("sha256", self._handle, tensor).text()
