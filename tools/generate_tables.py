"""Writes the tables of facts that fxpart takes from an installed PyTorch and torchao.

src/backend/core_aten.txt    the operators of Core ATen
src/ops/schemas.txt          the schemas of ATen's, the quantization and the collective operators
src/source/torch_names.txt   how metadata spells each short name, and each module's function family

All are sorted, one fact a line, because the library searches them in place.
"""

import argparse
import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import torch

NAMESPACES = (
    "aten",
    "quantized",
    "_quantized",
    "quantized_decomposed",
    "pt2e_quant",
    "torchao",
    "c10d",
    "_c10d_functional",
)
# Importing these registers the quantization operators.
REGISTERING_MODULES = ("torch.ao.quantization.fx._decomposed", "torchao.quantization.quant_primitives")
CALLED_FUNCTION = re.compile(r"\b(?:F|torch|_VF|input)\.([a-z]\w*)\(")
# These reach their function through a table or a helper, so their source does not show it.
INDIRECT_FAMILIES = {
    "RNN": "rnn_tanh",
    "RNNCell": "rnn_tanh_cell",
    "GRU": "gru",
    "GRUCell": "gru_cell",
    "LSTM": "lstm",
    "LSTMCell": "lstm_cell",
    "MultiheadAttention": "multi_head_attention_forward",
    "SyncBatchNorm": "batch_norm",
}


def schemas() -> Iterator[str]:
    for module in REGISTERING_MODULES:
        importlib.import_module(module)
    dispatched = set(torch._C._dispatch_get_all_op_names())
    for schema in torch._C._jit_get_all_schemas():
        name = str(schema).partition("(")[0]
        # The rest are TorchScript's operations on Python values, which no FX graph calls.
        in_graphs = name in dispatched or name.startswith("aten::sym_")
        if in_graphs and name.partition("::")[0] in NAMESPACES:
            yield str(schema)


def core_aten() -> Iterator[str]:
    for schema in torch._C._jit_get_all_schemas():
        space, _, name = schema.name.partition("::")
        overload = schema.overload_name or "default"
        if space == "aten" and torch.Tag.core in torch._C._get_operation_overload(schema.name, schema.overload_name)[2]:
            yield f"aten.{name}.{overload}"


def family(module: type) -> str:
    """The one function that a leaf module calls, or "-"."""
    if module.__name__ in INDIRECT_FAMILIES:
        return INDIRECT_FAMILIES[module.__name__]
    for method in ("forward", "_conv_forward", "_apply_instance_norm"):
        if hasattr(module, method):
            body = re.sub(r'""".*?"""', "", inspect.getsource(getattr(module, method)), flags=re.S)
            called = set(CALLED_FUNCTION.findall(body)) - {"dim", "size"}
            if len(called) > 1:
                called.discard("pad")
            if len(called) == 1:
                return str(called.pop())
    return "-"


def torch_names() -> Iterator[str]:
    for name, value in vars(torch.nn).items():
        if inspect.isclass(value) and issubclass(value, torch.nn.Module):
            yield f"torch.nn.{name} {value.__module__}.{value.__qualname__} {family(value)}"
    for package in (torch, torch.nn.functional):
        for name, value in vars(package).items():
            if name.startswith("_") or not inspect.isroutine(value) or not value.__module__:
                continue
            spelling = f"{value.__module__}.{value.__name__}"
            if spelling.startswith("torch."):
                yield f"{package.__name__}.{name} {spelling} -"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--source", type=Path, default=Path(__file__).resolve().parent.parent / "src")
    source = parser.parse_args().source
    header = f"# Written by tools/generate_tables.py from PyTorch {torch.__version__}."
    tables = {
        "backend/core_aten.txt": core_aten(),
        "ops/schemas.txt": schemas(),
        "source/torch_names.txt": torch_names(),
    }
    for file, lines in tables.items():
        (source / file).parent.mkdir(parents=True, exist_ok=True)
        (source / file).write_text("\n".join([header, *sorted(set(lines)), ""]))


if __name__ == "__main__":
    main()
