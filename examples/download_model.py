"""Downloads a Hugging Face model's safetensors, or else its GGUF, and prints its folder."""

import sys
from pathlib import Path

from huggingface_hub import snapshot_download


def main(name: str) -> None:
    for weights in ("*.safetensors", "*.gguf"):
        folder = snapshot_download(
            name, allow_patterns=[weights, "*.json", "*.txt"], ignore_patterns=["onnx/*"]
        )
        if any(Path(folder).rglob(weights)):
            print(folder)
            return
    sys.exit(f"{name} has no safetensors or GGUF file")


if __name__ == "__main__":
    main(sys.argv[1])
