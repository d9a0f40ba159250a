"""What a live graph shows of its effects and its state beyond its targets. The library's converter asks for it."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Graph, Node

from ._live import find_attribute

DYNAMO_STATE = re.compile(r"[LG]_(?P<owner>.+)_(?P<kind>parameter|buffer)s_(?P<name>.+)_")
DYNAMO_ATTRIBUTE = re.compile(r"[LG]_(?P<name>.*[^_])")


def describe_schemas(target: object) -> list[tuple[str, bool]]:
    """The schema of each overload that calling an operator may run, and whether it draws random numbers."""
    overloads = [target]
    if isinstance(target, OpOverloadPacket):
        # ATen's packets also hold TorchScript's operations on Python values, and the rest is built in.
        overloads = [getattr(target, name) for name in target.overloads() if target.__module__ != "torch._ops.aten"]
    described = []
    for overload in overloads:
        # ExecuTorch wraps the schema as it does the operator.
        schema = getattr(overload, "_schema", None)
        schema = getattr(schema, "schema", schema)
        if isinstance(schema, torch.FunctionSchema):
            described.append((str(schema), torch.Tag.nondeterministic_seeded in getattr(overload, "tags", ())))
    return described


def layer_settings(layer: torch.nn.Module) -> dict[str, Any]:
    """The settings that turn a layer's writes or random draws on or off, where they are not the usual ones."""
    settings: dict[str, Any] = {}
    if not callable(in_place := getattr(layer, "inplace", None)) and in_place:
        settings["inplace"] = True
    if isinstance(max_norm := getattr(layer, "max_norm", None), int | float):
        settings["max_norm"] = max_norm
    for name in ("p", "dropout", "track_running_stats"):
        if isinstance(value := getattr(layer, name, None), int | float) and not value:
            settings[name] = value
    marks = ("p", "dropout", "track_running_stats", "lower")
    if not layer.training and any(hasattr(part, mark) for part in layer.modules() for mark in marks):
        settings["training"] = any(part.training for part in layer.modules())
    return settings


def dynamo_state(placeholder: Node) -> tuple[str, str] | None:
    """The kind and the name of the state that Dynamo made into an input, which it names after the way to it."""
    if state := DYNAMO_STATE.fullmatch(placeholder.target):
        return state["kind"], _dotted(f"{state['owner']}_modules_{state['name']}")
    attribute = DYNAMO_ATTRIBUTE.fullmatch(placeholder.target)
    if attribute and placeholder.meta.get("tensor_dict", {}).get("_dynamo_static_input_type"):
        return "constant", _dotted(attribute["name"])
    return None


def _dotted(way: str) -> str:
    """`fc.weight` for `self_modules_fc_modules_weight`. Any other root stays, since a function may use several."""
    return re.sub(r"^self[._]", "", way.replace("_modules_", "."))


def storage_of(tensor: object) -> int | None:
    """None for a tensor whose own storage says nothing of its elements: a subclass, sparse, or inside `vmap`."""
    is_plain = type(tensor) in (FakeTensor, torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(tensor)
    return torch._C._storage_id(tensor) if is_plain else None


def number_storages(graph: Graph, module: torch.nn.Module | None) -> dict[Node, int]:
    """Numbers the storages of the nodes' example values, and of the module's real tensors, which may be tied."""
    nodes = list(graph.nodes)
    # An exported graph has schemas, and if it was loaded from a file, each of its examples was made anew. `set_`
    # moves an example to another storage, which hides the one that it had.
    is_exported = any(isinstance(node.target, OpOverload) and "val" in node.meta for node in nodes)
    names = (getattr(node.target, "__name__", node.target) for node in nodes)
    is_rebound = any(str(name).partition(".")[0] in ("set_", "set_data", "shallow_copy_data_") for name in names)
    if is_exported or is_rebound:
        nodes = [node for node in nodes if node.op in ("placeholder", "get_attr")]
    examples = {node: storage_of(node.meta.get("example_value", node.meta.get("val"))) for node in nodes}
    calls_have_examples = any(storage and node.op.startswith("call") for node, storage in examples.items())

    numbers: dict[int, int] = {}
    by_node = {}
    for node, example in examples.items():
        # Beside the examples' storages, a real tensor's would make every view of it look like a copy.
        if example is None and calls_have_examples:
            continue
        real = storage_of(find_attribute(module, node.target)[1]) if node.op == "get_attr" else None
        storages = [storage for storage in (example, real) if storage]
        if storages:
            by_node[node] = next((numbers[storage] for storage in storages if storage in numbers), len(numbers) + 1)
            numbers.update(dict.fromkeys(storages, by_node[node]))
    return by_node
