"""Bit fields of ggml's blocks, after plugins/support/ggml/README.md. A row is one block."""

import numpy as np

from .cursor import Array


def pack(items: Array, width: int, run: int) -> Array:
    """The low `width` bits of each item, where a byte holds items that are `run` apart."""
    grouped = items.reshape(len(items), -1, 8 // width, run) & (1 << width) - 1
    return np.reshape((grouped << np.c_[0:8:width]).sum(axis=2), (len(items), -1))


def unpack(data: Array, width: int, run: int) -> Array:
    return np.ravel(data.reshape(-1, 1, run) >> np.c_[0:8:width] & (1 << width) - 1)


def scale6_q4(scales: Array, mins: Array) -> Array:
    first = [items[:, :4] & 63 | (items[:, 4:] >> 4 & 3) << 6 for items in (scales, mins)]
    return np.hstack([*first, scales[:, 4:] & 15 | (mins[:, 4:] & 15) << 4])


def scale6_q3(scales: Array) -> Array:
    return np.hstack([pack(scales, 4, 8), pack(scales >> 4, 2, 4)])


def scale6_iq4(scales: Array) -> Array:
    return np.hstack([pack(scales >> 4, 2, 1), pack(scales, 4, 1)])
