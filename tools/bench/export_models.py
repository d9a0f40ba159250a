"""Exports the benchmarks' models, with random weights, into a folder. Files that are there already are kept."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers


def vision(name: str, strict: bool) -> Any:
    return torch.export.export(torchvision.models.get_model(name).eval(), (torch.randn(1, 3, 224, 224),), strict=strict)


def llama(layers: int) -> Any:
    """Narrow, so that the weights are small, but at full depth."""
    config = transformers.LlamaConfig(
        num_hidden_layers=layers,
        hidden_size=32,
        intermediate_size=64,
        num_attention_heads=4,
        num_key_value_heads=2,
        vocab_size=128,
        use_cache=False,
    )
    return torch.export.export(transformers.LlamaModel(config).eval(), (torch.zeros(1, 16, dtype=torch.int64),))


MODELS: dict[str, Callable[[], Any]] = {
    "resnet50.default": lambda: vision("resnet50", strict=False),
    "densenet201.strict": lambda: vision("densenet201", strict=True),
    "llama32.default": lambda: llama(32),
    "llama126.default-core": lambda: llama(126).run_decompositions(),
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, export in MODELS.items():
        if not any(folder.glob(f"{name}.*pt2")):
            print(f"exporting {name}", file=sys.stderr)
            torch.export.save(export(), folder / f"{name}.pt2")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
