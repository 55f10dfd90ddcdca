"""Writes a small BF16 model whose rows and columns have scales of their own, as real ones do."""

import json
import random
import struct
import sys
from pathlib import Path

ROWS, COLUMNS, LAYERS = 512, 512, 6


def matrix(generator: random.Random) -> bytes:
    column_scales = [generator.lognormvariate(0, 0.3) for _ in range(COLUMNS)]
    rows = bytearray()
    for _ in range(ROWS):
        scale = generator.lognormvariate(-4, 0.3)
        values = [generator.gauss(0, scale * column) for column in column_scales]
        floats = struct.pack(f"<{COLUMNS}f", *values)
        rows += memoryview(floats).cast("H")[1::2].tobytes()  # BF16 is the top half of F32.
    return bytes(rows)


def main(folder: Path) -> None:
    generator = random.Random(0)
    size = ROWS * COLUMNS * 2
    header = json.dumps(
        {
            f"layers.{layer}.mlp.weight": {
                "dtype": "BF16",
                "shape": [ROWS, COLUMNS],
                "data_offsets": [layer * size, (layer + 1) * size],
            }
            for layer in range(LAYERS)
        }
    ).encode()
    weights = b"".join(matrix(generator) for _ in range(LAYERS))
    folder.mkdir(parents=True)
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + weights)
    (folder / "config.json").write_text(json.dumps({"layers": LAYERS, "width": COLUMNS}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
