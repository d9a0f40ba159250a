"""What the library's converter asks about PyTorch's objects. It asks once for each distinct target or type."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Graph, GraphModule
from torch.fx import Node as Node
from torch.fx.graph import _PyTreeCodeGen
from torch.fx.passes.shape_prop import TensorMetadata
from torch.fx.passes.utils import source_matcher_utils

from . import _results
from ._options import is_operator, qualified_name

STATE_KINDS = {InputKind.PARAMETER: "parameter", InputKind.BUFFER: "buffer", InputKind.CONSTANT_TENSOR: "constant"}


class SourcePartition(_results.SourcePartition[Node], source_matcher_utils.SourcePartition):  # type: ignore[misc]
    """A live graph's partition, which passes for PyTorch's too."""

    def __eq__(self, other: object) -> bool:
        # A dataclass equals only an instance of its very class.
        return vars(self) == vars(other) if isinstance(other, _results.SourcePartition) else NotImplemented


class Program(NamedTuple):
    graph: Graph
    module: torch.nn.Module | None
    states: dict[str, tuple[str, str, object]] | None
    """The kind, the name in the model and the stored tensor, by placeholder. None if only their names can tell."""
    mutations: list[tuple[str, str]] | None = None
    dialect: str = ""
    torch_version: str = str(torch.__version__)
    training_outputs: Sequence[tuple[str, str]] = ()
    """The loss and the gradients: each one's node, and what it is the gradient of."""
    ranges: Sequence[tuple[str, int | None, int | None]] = ()


def describe_program(given: object, is_full: bool) -> Program | None:
    """None if `given` is no live graph."""
    if isinstance(given, ExportedProgram):
        return _describe_exported(given, is_full)
    if not isinstance(given, Graph | GraphModule):
        return None
    graph, module = (given, given.owning_module) if isinstance(given, Graph) else (given.graph, given)
    # A module that takes the user's own arguments has no state among them.
    states: dict[str, Any] | None = {} if isinstance(graph._codegen, _PyTreeCodeGen) else None
    return Program(graph, module, states, ranges=_ranges(module) if is_full else ())


def _describe_exported(given: ExportedProgram, is_full: bool) -> Program:
    stored: dict[Any, object] = {**given.constants, **given.state_dict} if is_full else {}
    states = {
        spec.arg.name: (kind, spec.target or "", stored.get(spec.target))
        for spec in given.graph_signature.input_specs
        if (kind := STATE_KINDS.get(spec.kind))
    }
    program = Program(given.graph, given.graph_module, states, dialect=given.dialect)
    if not is_full:
        return program
    outputs = _declared_outputs(given)
    return program._replace(
        mutations=[(node, target) for kind, node, target in outputs if kind.endswith("_MUTATION") and target],
        training_outputs=[(node, target) for kind, node, target in outputs if kind.startswith(("LOSS", "GRADIENT"))],
        ranges=_ranges(given),
    )


def _declared_outputs(program: ExportedProgram) -> list[tuple[str, str, str]]:
    """Each one's kind, node and target. They go by position, since a pass may replace an output and leave the old
    name in the signature.
    """
    results = next(iter(reversed(program.graph.nodes))).args[0]
    return [
        (spec.kind.name, node.name, spec.target or "")
        for spec, node in zip(program.graph_signature.output_specs, results, strict=False)
        if isinstance(node, Node)
    ]


def _ranges(owner: object) -> list[tuple[str, int | None, int | None]]:
    """An exported program has ranges, and so has its `module()`. They are rounded inwards, as in a file."""

    def bound(end: Any, rounded: Callable[[Any], int]) -> int | None:
        # An open end is an infinity, or an integer within a few of 2**63.
        return int(rounded(end)) if abs(float(end)) < 2.0**63 else None

    constraints = getattr(owner, "range_constraints", None)
    return [
        (str(symbol), bound(values.lower, math.ceil), bound(values.upper, math.floor))
        for symbol, values in (constraints.items() if isinstance(constraints, dict) else ())
        if not values.is_bool
    ]


def traced_module_classes(graph: Graph) -> list[type]:
    """The classes of the innermost modules of a symbolic trace's functions. An export records only names."""
    classes: dict[type, None] = {}
    for node in graph.nodes:
        if node.op != "call_function" or not isinstance(stack := node.meta.get("nn_module_stack"), dict) or not stack:
            continue
        innermost = next(reversed(stack.values()))[-1]
        if "source_fn_stack" in node.meta or not isinstance(innermost, type):
            break
        classes[innermost] = None
    return list(classes)


def find_attribute(module: torch.nn.Module | None, target: str) -> tuple[str, object]:
    """What a `get_attr` or `call_module` names: its kind, and the object or None."""
    *parents, name = target.split(".")
    owner: Any = module
    for part in parents:
        # Looking in a module's own tables is many times faster than its __getattr__.
        child = owner._modules.get(part) if isinstance(owner, torch.nn.Module) else None
        owner = getattr(owner, part, None) if child is None else child
    if isinstance(owner, torch.nn.Module):
        if name in owner._parameters:
            return "parameter", owner._parameters[name]
        if name in owner._buffers:
            return "buffer", owner._buffers[name]
    found = getattr(owner, name, None)
    if isinstance(found, GraphModule):
        return "graph", found
    return "constant" if isinstance(found, torch.Tensor) else "attribute", found


def describe_callable(target: object) -> tuple[str, bool]:
    """Its name, and whether it is an operator."""
    name = qualified_name(target if callable(target) and hasattr(target, "__name__") else type(target))
    return name, is_operator(name) or isinstance(target, torch._ops.OperatorBase)


def value_kind(example_type: type) -> str:
    if issubclass(example_type, torch.Tensor | TensorMetadata):
        return "tensor"
    if issubclass(example_type, torch.SymInt):
        return "size"
    if issubclass(example_type, torch.SymFloat | torch.SymBool | int | float | str):
        return "scalar"
    is_object = example_type.__name__ in (
        "CustomObjArgument",
        "FakeScriptObject",
        "ScriptObject",
        "LoweredBackendModule",
    )
    return "object" if is_object else "unknown"


def wraps_tensors(example_type: type) -> bool:
    """Whether it is a tensor subclass that keeps its data in inner tensors."""
    return hasattr(example_type, "__tensor_flatten__")


def inner_tensors(subclass: Any) -> list[torch.Tensor]:
    inner = (getattr(subclass, name) for name in subclass.__tensor_flatten__()[0])
    return [tensor for tensor in inner if isinstance(tensor, torch.Tensor)]


def stored_place(tensor: object) -> Hashable | None:
    """Equal for tensors that start and end at the same bytes of one storage and have as many. None if unknown."""
    if not isinstance(tensor, torch.Tensor) or torch.nn.parameter.is_lazy(tensor):
        return None
    if wraps_tensors(type(tensor)):
        places = tuple(stored_place(inner) for inner in inner_tensors(tensor))
        return None if None in places else places or None
    if tensor.layout != torch.strided or tensor.is_nested or not torch._C._has_storage(tensor):
        return None
    first, count, storage = tensor.storage_offset(), tensor.numel(), tensor.untyped_storage()
    last = first + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    if not isinstance(last, int) or not isinstance(count, int) or count == 0:
        return None
    # Tensors on the meta device and fake ones have storages, but no addresses.
    address = storage._cdata if storage.device.type == "meta" else (storage.device, storage.data_ptr())
    return address, tensor.element_size(), first, last, count


def describe_symbolic(value: Any, texts: dict[object, str]) -> str:
    """The expression of a symbolic number or bool. Empty for a constant. `texts` saves printing one twice."""
    expression = getattr(getattr(value, "node", None), "expr", None)
    if expression is None:
        return ""
    if expression not in texts:
        texts[expression] = str(expression)
    return texts[expression]


def describe_size(size: Any, texts: dict[object, str]) -> tuple[str, int | None]:
    """A symbolic size's expression and example value, without adding a guard."""
    expression = getattr(size.node, "expr", None)
    if expression is None:
        return str(size), None
    if expression.is_number:
        return "", int(expression)
    hint = size.node.hint
    return describe_symbolic(size, texts), hint if isinstance(hint, int) else None


def _opaque_type_name(value: object) -> str | None:
    """The name under which the value's class is registered as an opaque type, in releases that have them."""
    opaque: Any = getattr(torch._library, "opaque_object", None)
    is_opaque = hasattr(opaque, "is_opaque_value") and opaque.is_opaque_value(value)
    return str(opaque.get_opaque_type_name(type(getattr(value, "real_obj", value)))) if is_opaque else None


def describe_constant(value: object) -> str:
    if isinstance(value, torch.Tensor | torch.nn.Module):
        return f"<{type(value).__name__}>"
    # A file holds an object's class and a pickle, so the class alone is what both can show.
    if isinstance(value, torch.ScriptObject):
        return f"<{value._type().qualified_name()}>"
    if name := _opaque_type_name(value):
        return f"<{name}>"
    return describe_callable(value)[0] if callable(value) else str(value)


def describe_custom(annotations: object) -> str:
    try:
        return json.dumps(annotations, default=str) if annotations else ""
    except (TypeError, ValueError):
        return json.dumps(str(annotations))
