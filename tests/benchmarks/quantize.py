"""GPT-2 as GGUF, quantised by llama.cpp itself."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file

import cache

CONV1D_WEIGHTS = ("c_attn.weight", "c_proj.weight", "c_fc.weight")


def llama_quantize() -> str:
    """The program on PATH, or else conda-forge's CPU build, installed into the cache."""
    prefix = cache.root() / "llama.cpp"
    search = os.pathsep.join([os.environ["PATH"], str(prefix / "bin")])
    if found := shutil.which("llama-quantize", path=search):
        return found
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        raise SystemExit("the GGUF corpus needs llama-quantize, micromamba or conda on PATH")
    create = [conda, "create", "-y", "-p", str(prefix), "-c", "conda-forge"]
    subprocess.run([*create, "llama.cpp=*=cpu*"], check=True)
    return str(prefix / "bin" / "llama-quantize")


def add_metadata(writer: gguf.GGUFWriter, snapshot: Path, blocks: int) -> None:
    config = json.loads((snapshot / "config.json").read_bytes())
    writer.add_block_count(blocks)
    writer.add_context_length(config["n_ctx"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])

    vocabulary = json.loads((snapshot / "vocab.json").read_bytes())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([gguf.TokenType.NORMAL] * len(vocabulary))
    writer.add_token_merges((snapshot / "merges.txt").read_text("utf-8").splitlines()[1:])


def write_unquantized(snapshot: Path, path: Path) -> None:
    blocks = json.loads((snapshot / "config.json").read_bytes())["n_layer"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, blocks)
    writer = gguf.GGUFWriter(path, "gpt2")
    add_metadata(writer, snapshot, blocks)
    for name, values in sorted(load_file(snapshot / "model.safetensors").items()):
        if name.endswith(".attn.bias"):  # llama.cpp computes the causal mask.
            continue
        renamed = names.get_name(f"transformer.{name}", try_suffixes=(".weight", ".bias"))
        if renamed is None:
            raise ValueError(f"GGUF has no name for the tensor {name}")
        rows = values.T if name.endswith(CONV1D_WEIGHTS) else values
        writer.add_tensor(renamed, np.ascontiguousarray(rows))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize_gpt2(snapshot: Path, kind: str, path: Path) -> None:
    source = path.with_suffix(".f32")
    try:
        write_unquantized(snapshot, source)
        command = [llama_quantize(), str(source), str(path), kind]
        done = subprocess.run(command, check=False, capture_output=True, errors="replace")
        if done.returncode != 0:
            raise SystemExit(f"llama-quantize failed:\n{done.stderr}")
    finally:
        source.unlink(missing_ok=True)
