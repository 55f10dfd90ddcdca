"""The corpus: real weights, fetched by name and derived on first use."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars
from numpy.typing import DTypeLike, NDArray
from safetensors.numpy import load_file, save_file

import cache
from programs import in_ecosystem, output_of
from quantize import quantize_gpt2

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
WHISPER = "openai/whisper-tiny"
DISTILBERT = "distilbert/distilbert-base-uncased"
DISTILBERT_SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
E4M3_LARGEST = 448.0

Tensors = dict[str, NDArray[Any]]
Builder = Callable[[Path], object]


def snapshot(model: str) -> Path:
    """The model's folder in the Hugging Face cache, whose files are links to blobs."""
    disable_progress_bars()
    wanted = ["model.safetensors", "*.json", "*.txt"]
    return Path(snapshot_download(model, allow_patterns=wanted, ignore_patterns=["*/*"]))


def published(model: str) -> Builder:
    return lambda path: shutil.copyfile(snapshot(model) / "model.safetensors", path)


def derived(model: str, change: Callable[[Tensors], Tensors]) -> Builder:
    def build(path: Path) -> None:
        tensors = load_file(snapshot(model) / "model.safetensors")
        save_file(change(tensors), path, metadata={"format": "pt"})

    return build


def quantized(kind: str) -> Builder:
    return lambda path: quantize_gpt2(snapshot(GPT2), kind, path)


def packed(model: str, kind: str) -> Builder:
    return lambda path: output_of(in_ecosystem("packed_files.py", snapshot(model), kind, path))


def cast(dtype: DTypeLike, tensors: Tensors) -> Tensors:
    return {name: values.astype(dtype) for name, values in tensors.items()}


def narrow_exactly(dtype: DTypeLike, tensors: Tensors) -> Tensors:
    narrow = cast(dtype, tensors)
    for name, values in tensors.items():
        if narrow[name].astype(values.dtype).tobytes() != values.tobytes():
            raise ValueError(f"{name} was not widened from {np.dtype(dtype)}")
    return narrow


def scale_to_fp8(tensors: Tensors) -> Tensors:
    """As FP8 checkpoints are published: E4M3 matrices with one scale each, BF16 vectors."""
    result: Tensors = {}
    for name, values in tensors.items():
        if values.ndim < 2:
            result[name] = values.astype(ml_dtypes.bfloat16)
            continue
        scale = np.abs(values).max() / E4M3_LARGEST
        result[name] = (values / scale).astype(ml_dtypes.float8_e4m3fn)
        result[f"{name}_scale"] = np.array([scale], np.float32)
    return result


def change_one_percent(tensors: Tensors) -> Tensors:
    """Adds noise of a tenth of each tensor's deviation to a scattered 1% of its weights.

    A weight that would round back to itself moves by one step instead, so all of them differ.
    """
    random = np.random.default_rng(7)
    for _, values in sorted(tensors.items()):
        flat = values.reshape(-1)
        chosen = random.choice(flat.size, round(flat.size / 100), replace=False)
        old = flat[chosen]
        noise = random.normal(0, flat.astype(np.float32).std() / 10, chosen.size)
        new = (old.astype(np.float32) + noise).astype(flat.dtype)
        new.view(np.uint16)[new == old] ^= 1
        flat[chosen] = new
    return tensors


to_bf16 = partial(cast, ml_dtypes.bfloat16)

PACKED = {
    **{f"gpt2-{k}.safetensors": packed(GPT2, k) for k in ("gptq-int4", "gptq-int8", "awq")},
    **{
        f"smollm2-{kind}.safetensors": packed(SMOLLM2, kind)
        for kind in ("int4", "int8", "mlx-4bit", "mlx-8bit", "nf4", "mxfp4", "nvfp4")
    },
}
BUILDERS: dict[str, Builder] = {
    **PACKED,
    "gpt2-q4_k_m.gguf": quantized("Q4_K_M"),
    "gpt2-q8_0.gguf": quantized("Q8_0"),
    "smollm2-bf16.safetensors": published(SMOLLM2),
    "gpt2-bf16.safetensors": derived(GPT2, to_bf16),
    "gpt2-f16.safetensors": derived(GPT2, partial(cast, np.float16)),
    "gpt2-f32.safetensors": published(GPT2),
    "gpt2-fp8.safetensors": derived(GPT2, scale_to_fp8),
    "whisper-f32.safetensors": published(WHISPER),
    "whisper-f16.safetensors": derived(WHISPER, partial(narrow_exactly, np.float16)),
    "smollm2-f32.safetensors": derived(SMOLLM2, partial(cast, np.float32)),
    "distilbert-f32.safetensors": published(DISTILBERT),
    "distilbert-sst2-f32.safetensors": published(DISTILBERT_SST2),
    "distilbert-bf16.safetensors": derived(DISTILBERT, to_bf16),
    "distilbert-sst2-bf16.safetensors": derived(DISTILBERT_SST2, to_bf16),
    "smollm2-changed-bf16.safetensors": derived(SMOLLM2, change_one_percent),
}


def fetch(name: str) -> Path:
    return cache.entry(f"corpus/{name}", BUILDERS[name])
