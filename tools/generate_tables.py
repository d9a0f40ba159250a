"""Writes the tables of facts that fxpart takes from an installed PyTorch and torchao.

src/backend/core_aten.txt    the operators of Core ATen
src/edit/autocast.txt        the operators whose arguments autocast converts, on some device
src/edit/elementwise.txt     the dtype that each elementwise operator returns, fitted to runs of it
src/ops/schemas.txt          the schemas of ATen's, the quantization and the collective operators
src/source/torch_names.txt   how metadata spells each short name, and each module's function family

All are sorted, one fact a line, because the library searches them in place. What other releases wrote stays:
see table_files.py.
"""

import importlib
import inspect
import itertools
import re
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from table_files import keep_older, merge_table, source_folder
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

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
# These work element by element, and lack the tag `pointwise`.
UNTAGGED_ELEMENTWISE = ("floor_divide", "hardswish", "log_sigmoid", "masked_fill", "rsub", "where")
PROBED_DTYPES = (torch.bool, torch.uint8, torch.int32, torch.int64, torch.bfloat16, torch.float32, torch.float64)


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


def aten_operators() -> Iterator[Any]:
    for name in torch._C._dispatch_get_all_op_names():
        space, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        if space == "aten":
            yield getattr(getattr(torch.ops.aten, packet), overload or "default")


def autocast() -> Iterator[str]:
    keys = [f"Autocast{device}" for device in ("CPU", "CUDA", "MPS", "XPU")]
    for op in aten_operators():
        if any(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key) for key in keys):
            yield str(op)


def probe(op: Any, operands: dict[str, Any]) -> Any:
    """The operator's result, or None if it refuses. Its other parameters get plain values."""
    plain = {"int": 1, "float": 1.0, "bool": False}
    others = {a.name: plain.get(str(a.type)) for a in op._schema.arguments if not a.has_default_value()}
    try:
        return op(**others | operands)
    except (RuntimeError, TypeError):
        return None


def operand_choices(parameter: Any, position: int) -> list[Any]:
    """Tensors of a shape that broadcasts with those at other positions, tensors without axes, and numbers."""
    numbers = [True, 1, 1.0]
    if "Tensor" not in str(parameter.type):
        return numbers
    shapes = [(2,) + (1,) * position, ()]
    return [torch.ones(shape, dtype=dtype) for shape in shapes for dtype in PROBED_DTYPES] + numbers


def fit_results(runs: list[tuple[dict[str, Any], torch.dtype]], promoted: tuple[str, ...]) -> list[str]:
    """What the runs return when these operands promote to a bool, to an integer and to a float."""
    rules: dict[str, set[str]] = {}
    for operands, dtype in runs:
        given = (operands[name] for name in promoted)
        common = elementwise_dtypes(*given, type_promotion_kind=ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT)[1]
        kind = "bool" if common is torch.bool else "float" if common.is_floating_point else "integer"
        fitting = {str(dtype).removeprefix("torch.")} | ({"same"} if dtype is common else set())
        rules[kind] = rules.get(kind, fitting) & fitting
    fits = [rules.get(kind, {"-"}) for kind in ("bool", "integer", "float")]
    return ["same" if "same" in fit else min(fit, default="?") for fit in fits]


def elementwise_rule(op: Any) -> str | None:
    """The line that src/edit/elementwise.hpp describes. None if the operator does not broadcast."""
    parameters = [a for a in op._schema.arguments if re.search("Tensor|number", str(a.type)) and not a.kwarg_only]
    names = [a.name for a in parameters]
    choices = {a.name: operand_choices(a, i) for i, a in enumerate(parameters)}
    if any(a.name == "rounding_mode" for a in op._schema.arguments):
        choices["rounding_mode"] = [None, "floor"]
    runs = []
    for values in itertools.product(*choices.values()):
        operands = dict(zip(choices, values, strict=True))
        tensors = [value for value in values if isinstance(value, torch.Tensor)]
        if not tensors or (result := probe(op, operands)) is None:
            continue
        if not isinstance(result, torch.Tensor) or result.shape != torch.broadcast_shapes(*(t.shape for t in tensors)):
            return None
        runs.append((operands, result.dtype))
    if not runs:
        return None
    takes_number = [
        a.name
        for a in parameters
        if "Tensor" in str(a.type) and any(not isinstance(operands[a.name], torch.Tensor) for operands, _ in runs)
    ]
    subsets = (subset for count in range(len(names), 0, -1) for subset in itertools.combinations(names, count))
    promoted = min(subsets, key=lambda subset: fit_results(runs, subset).count("?"))
    return " ".join([str(op), ",".join(promoted), ",".join(takes_number) or "-", *fit_results(runs, promoted)])


def elementwise() -> Iterator[str]:
    warnings.simplefilter("ignore")
    for op in aten_operators():
        is_elementwise = torch.Tag.pointwise in op.tags or op.overloadpacket.__name__ in UNTAGGED_ELEMENTWISE
        if is_elementwise and not op._schema.is_mutable and (rule := elementwise_rule(op)):
            yield rule


def common_rule(older: str, newer: str) -> str:
    """Where releases return different dtypes, the result is unknown."""
    return " ".join([*newer.split()[:3], "?", "?", "?"]) if older.split()[3:] != newer.split()[3:] else newer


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
    source = source_folder(__doc__)
    merge_table(source / "backend/core_aten.txt", core_aten())
    merge_table(source / "edit/autocast.txt", autocast())
    merge_table(source / "edit/elementwise.txt", elementwise(), common_rule)
    # PyTorch only adds parameters at the end, so the newer schema also reads older calls.
    merge_table(source / "ops/schemas.txt", schemas())
    # A release that removes a function leaves a stub under its name, which no graph calls.
    merge_table(source / "source/torch_names.txt", torch_names(), keep_older)


if __name__ == "__main__":
    main()
