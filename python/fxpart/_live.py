"""What the library's converter asks about PyTorch's objects. It asks once for each distinct target or type."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Graph, GraphModule
from torch.fx import Node as Node
from torch.fx.graph import _PyTreeCodeGen
from torch.fx.passes.shape_prop import TensorMetadata

from ._options import is_operator, qualified_name

STATE_KINDS = {InputKind.PARAMETER: "parameter", InputKind.BUFFER: "buffer", InputKind.CONSTANT_TENSOR: "constant"}


class Program(NamedTuple):
    graph: Graph
    module: torch.nn.Module | None
    states: dict[str, tuple[str, str]] | None
    """The kind and the name in the model, by placeholder. None if only the placeholders' names can tell."""
    mutations: list[tuple[str, str]] | None = None
    dialect: str = ""
    torch_version: str = str(torch.__version__)


def describe_program(given: object, is_full: bool) -> Program | None:
    """None if `given` is no live graph."""
    if isinstance(given, ExportedProgram):
        specs = given.graph_signature.input_specs
        states = {s.arg.name: (kind, s.target or "") for s in specs if (kind := STATE_KINDS.get(s.kind))}
        return Program(given.graph, given.graph_module, states, _mutations(given) if is_full else None, given.dialect)
    if not isinstance(given, Graph | GraphModule):
        return None
    graph, module = (given, given.owning_module) if isinstance(given, Graph) else (given.graph, given)
    # A module that takes the user's own arguments has no state among them.
    return Program(graph, module, {} if isinstance(graph._codegen, _PyTreeCodeGen) else None)


def _mutations(program: ExportedProgram) -> list[tuple[str, str]]:
    """By position, since a pass may replace an output and leave the old name in the signature."""
    results = next(iter(reversed(program.graph.nodes))).args[0]
    return [
        (node.name, spec.target)
        for spec, node in zip(program.graph_signature.output_specs, results, strict=False)
        if spec.kind.name.endswith("_MUTATION") and spec.target and isinstance(node, Node)
    ]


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


def describe_schema(target: object) -> str | None:
    # ExecuTorch wraps the schema as it does the operator.
    schema = getattr(target, "_schema", None)
    schema = getattr(schema, "schema", schema)
    return str(schema) if isinstance(schema, torch.FunctionSchema) else None


def value_kind(example_type: type) -> str:
    if issubclass(example_type, torch.Tensor | TensorMetadata):
        return "tensor"
    if issubclass(example_type, torch.SymInt):
        return "size"
    if issubclass(example_type, torch.SymFloat | torch.SymBool | int | float | str):
        return "scalar"
    is_object = example_type.__name__ in ("CustomObjArgument", "FakeScriptObject", "ScriptObject")
    return "object" if is_object else "unknown"


def describe_size(size: Any, texts: dict[object, str]) -> tuple[str, int | None]:
    """A symbolic size's expression and example value, without adding a guard. `texts` saves printing one twice."""
    expression = getattr(size.node, "expr", None)
    if expression is None:
        return str(size), None
    if expression.is_number:
        return "", int(expression)
    if expression not in texts:
        texts[expression] = str(expression)
    hint = size.node.hint
    return texts[expression], hint if isinstance(hint, int) else None


def describe_constant(value: object) -> str:
    if isinstance(value, torch.Tensor | torch.nn.Module):
        return f"<{type(value).__name__}>"
    return describe_callable(value)[0] if callable(value) else str(value)


def describe_custom(annotations: object) -> str:
    try:
        return json.dumps(annotations, default=str) if annotations else ""
    except (TypeError, ValueError):
        return json.dumps(str(annotations))
