"""The calls that will replace one match, in a graph of their own. Nothing that fails here touches the real graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

TRACED = {
    *("val", "example_value", "tensor_meta", "unbacked_bindings", "from_node", "seq_nr"),
    *("nn_module_stack", "stack_trace", "source_fn_stack", "torch_fn"),
}
"""The metadata that describes how a replacement was traced, and would be wrong in the graph that gets it."""


class Refusal(Exception):
    """Leaves one match alone. Its text is the reason."""


class Draft:
    def __init__(self) -> None:
        self.root = torch.nn.Module()
        self.graph = Graph(owning_module=self.root)
        self.inputs: dict[Node, Node] = {}
        """By placeholder, the real graph's node."""
        self.attributes: dict[str, tuple[str, Any]] = {}
        """By target, the name that a tensor or layer would like in the real module, and the object."""
        self.results: list[Any] = []
        self._placeholders: dict[Node, Node] = {}
        self._targets: dict[int, str] = {}

    def read(self, argument: object) -> Any:
        """An argument of the real graph as one of the draft."""

        def placeholder(node: Node) -> Node:
            if node not in self._placeholders:
                with self.graph.inserting_before():
                    self._placeholders[node] = self.graph.placeholder(f"input_{len(self._placeholders)}")
                self.inputs[self._placeholders[node]] = node
            return self._placeholders[node]

        return map_arg(argument, placeholder)

    def hold(self, held: object, name: str = "") -> str:
        """The target under which the draft has a tensor or a layer."""
        if id(held) not in self._targets:
            target = self._targets[id(held)] = f"held_{len(self._targets)}"
            self.attributes[target] = (name, held)
            setattr(self.root, target, held)
        return self._targets[id(held)]

    def include(
        self,
        graph: Graph,
        arguments: Sequence[object],
        attribute: Callable[[Node], tuple[str, object]],
        omitted: Collection[Node] = (),
    ) -> dict[Node, Any]:
        """Copies a graph, and returns each node's copy. `attribute` names and finds what a node fetches or calls."""
        placeholders = [node for node in graph.nodes if node.op == "placeholder"]
        copies = dict(zip(placeholders, self.read(list(arguments)), strict=True))
        for node in graph.nodes:
            if node.op in ("placeholder", "output") or node in omitted:
                continue
            args, kwargs = map_arg((node.args, node.kwargs), copies.__getitem__)
            target = node.target
            if node.op in ("get_attr", "call_module"):
                name, held = attribute(node)
                if isinstance(held, Node):
                    copies[node] = self.read(held)
                    continue
                target = self.hold(held, name)
            copies[node] = self.graph.create_node(node.op, target, args, kwargs, type_expr=node.type)
            copies[node].meta = {key: value for key, value in node.meta.items() if key not in TRACED}
        return copies

    def finish(self, results: Sequence[object]) -> Draft:
        self.results = list(self.graph.output(tuple(results)).args[0])
        for node in reversed(self.graph.nodes):
            if node.op in ("placeholder", "get_attr") and not node.users:
                self.inputs.pop(node, None)
                self.graph.erase_node(node)
        return self

    @property
    def nodes(self) -> list[Node]:
        """Those that the real graph will get."""
        return [node for node in self.graph.nodes if node.op not in ("placeholder", "output")]
