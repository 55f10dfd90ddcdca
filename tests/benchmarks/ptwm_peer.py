"""Measures one setting of PTWM on a safetensors file, and prints a Result as JSON.

    python ptwm_peer.py FILE SETTING PASSES

PTWM needs Python 3.12 and PyTorch, so this runs in the environment of tests/ecosystem. Like the
other peers it is called at its lowest level, on one thread, with its checksums off.
"""

import json
import math
import os
import sys
import time
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from ptwm import _rust
from ptwm.codecs import CodecId
from ptwm.preprocessing._chains import CHAIN_BYTE_PASSTHROUGH_VALUE, ClassifierRole, chains_for
from ptwm.utils import DType
from safetensors.torch import load_file

from programs import Result

ZSTD, TRY_ALL, RANS = 2, 3, 4  # Values of its `method_hint`.
# The method, the bytes in a chunk, and the codecs to try. "rANS" is what it calls fast.
SETTINGS: dict[str, tuple[int, int | None, list[int] | None]] = {
    "best": (TRY_ALL, None, None),
    "rANS": (RANS, 512 << 10, None),
    "Huffman": (TRY_ALL, None, [int(CodecId.Huffman)]),
    "zstd": (ZSTD, None, None),
}


def role_of(name: str, tensor: torch.Tensor, thorough: bool) -> tuple[Any, Any]:
    """What its classifiers would say if they knew these names: FP4 codes and their block scales."""
    if thorough and tensor.dtype == torch.uint8 and name.endswith("_packed"):
        return DType.FLOAT4_E2M1FN_X2, ClassifierRole.PACKED_VALUES
    is_scale = thorough and tensor.element_size() == 1 and name.endswith("_scale")
    # It codes the bytes of either type of word as they come.
    dtype = DType.from_dtype(torch.int32 if tensor.dtype == torch.uint32 else tensor.dtype)
    return dtype, ClassifierRole.SCALE_BLOCK if is_scale else ClassifierRole.STANDARD


def prepare(path: Path, thorough: bool) -> tuple[list[Any], list[list[bytes]]]:
    """With `thorough` it knows each tensor's role and tries every chain of transforms."""
    records, chains = [], []
    for name, tensor in load_file(path).items():
        dtype, role = role_of(name, tensor, thorough)
        data, shape = tensor.reshape(-1).view(torch.uint8).numpy().tobytes(), list(tensor.shape)
        builders = chains_for(dtype.code, role) or [CHAIN_BYTE_PASSTHROUGH_VALUE]
        built = (build(shape) for build in (builders if thorough else builders[:1]))
        chains.append([chain.to_bytes() for chain in built if chain is not None])
        records.append((name, dtype.code, 0, data, shape, dtype.dtype_str, None))
    return records, chains


def measure(path: Path, setting: str, passes: int) -> Result:
    method, chunk, menu = SETTINGS[setting]
    records, chains = prepare(path, thorough=setting == "best")
    encode = decode = math.inf
    for _ in range(passes):
        start = time.process_time()
        archive = _rust.compress_model(records, chains, False, False, method, chunk, menu)
        middle = time.process_time()
        restored = dict(_rust.decode_model(archive))
        encode, decode = min(encode, middle - start), min(decode, time.process_time() - middle)
        if restored != {record[0]: record[3] for record in records}:
            raise RuntimeError(f"PTWM {setting} did not restore {path}")
    megabytes = path.stat().st_size / 1e6
    speeds = megabytes / encode, megabytes / decode
    return Result("PTWM", setting, len(archive), *speeds, version("ptwm"))


if __name__ == "__main__":
    os.environ["RAYON_NUM_THREADS"] = "1"
    print(json.dumps(asdict(measure(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])))))
