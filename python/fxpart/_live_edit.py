"""One pass of replacements on a live graph. All of them are judged before the graph changes at all."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch.fx import Node
from torch.fx.node import map_arg

from ._errors import warn
from ._live_draft import Draft, Refusal
from ._live_hazards import Footprint, Hazards, Observers
from ._live_owner import Owner
from ._live_values import KEYS, NoValue, Values, is_operator_call, key_of, record

INHERITED = ("nn_module_stack", "stack_trace", "custom")

Members = tuple[Node, ...]


@dataclass
class Change:
    """A match, the nodes of it that go, those whose readers get the draft's results, and the place of the draft."""

    members: Members
    erased: list[Node]
    outputs: list[Node]
    before: Node
    draft: Draft
    new_nodes: list[Node] = field(default_factory=list)


@dataclass(kw_only=True)
class Pass:
    owner: Owner
    hazards: Hazards
    is_drop_in: bool = False
    """PyTorch lets a replacement change a type or a shape, and takes its calls as they are written."""
    is_judged: bool = False
    """The library has compared the effects of the matches and their replacements."""
    refused: dict[Members, str] = field(default_factory=dict)
    replacements: dict[Node, Any] = field(default_factory=dict)
    """By output of a match, what took its place."""

    def run(self, plan: Callable[[], list[Change]]) -> list[Change]:
        """`plan` places the matches that are not refused. Places depend on each other, so a refusal plans anew."""
        while changes := plan():
            count = len(self.refused)
            values = Values(self.hazards.position)
            runs_at = {node: change.before for change in changes for node in change.erased}
            observers = None if self.is_judged else Observers(self.hazards, runs_at)
            unvalued: list[str] = []
            for change in sorted(changes, key=lambda change: self.hazards.position[change.before]):
                try:
                    self._judge(change, values, observers, unvalued)
                except Refusal as refusal:
                    self.refused[change.members] = str(refusal)
            if len(self.refused) == count:
                if unvalued:
                    warn(f"some new nodes have no example value, since {unvalued[0]}")
                self._commit(changes, values)
                break
        return changes

    def _judge(self, change: Change, values: Values, observers: Observers | None, unvalued: list[str]) -> None:
        members = list(change.members)
        if gone := set(change.erased).intersection(change.draft.inputs.values()):
            raise Refusal(f"the replacement reads {min(node.name for node in gone)}, which it would replace")
        for kept in members:
            # A replacement that makes such a value again would miss the write.
            if kept not in change.erased and kept in self.hazards.writer_of:
                raise Refusal(f"{self.hazards.writer_of[kept].name} writes {kept.name}, which is shared")
        key = next(filter(None, map(key_of, [*members, *change.draft.inputs.values()])), None)
        is_program = self.owner.program is not None
        if is_program and (key is None or values.mode is None):
            raise Refusal("the program has no fake tensors from which to compute the new nodes' values")
        if key is not None and values.mode is not None:
            try:
                if is_program or (not self.is_drop_in and key == "val" and any(map(is_operator_call, members))):
                    change.draft = values.lowered(change.draft, members)
                values.fill(change.draft, members, change.outputs, key, keeps_types=not self.is_drop_in)
            except NoValue as error:
                if is_program or not self.is_drop_in:
                    raise
                unvalued.append(str(error))
        draft = change.draft
        self.owner.check(draft, change.erased, change.outputs)
        if observers is not None:
            footprint = Footprint(Hazards(draft.graph), set(draft.nodes), draft.results, draft.inputs)
            exposure = "" if self.is_drop_in else observers.exposure(change.outputs, footprint)
            if objection := exposure or observers.objection(change.erased, change.outputs, footprint):
                raise Refusal(objection)

    def _commit(self, changes: list[Change], values: Values) -> None:
        self.owner.unshare()
        for node, value in values.changed.items():
            if key := key_of(node):
                record(node, key, value, "tensor_meta" in node.meta)
        for change in changes:
            self._insert(change)
        for output in self.replacements:
            self.replacements[output] = self.current(output)
        for output, result in self.replacements.items():
            _redirect(output, result)
        self.owner.rename(self.replacements)
        erased = sorted((node for change in changes for node in change.erased), key=self.hazards.position.__getitem__)
        self.owner.erase(reversed(erased), drops_tensors=False)
        for graph in {change.before.graph for change in changes}:
            graph.owning_module.recompile()

    def current(self, argument: object) -> Any:
        """The argument, with each node that was replaced followed to what stands for it now."""

        def follow(node: Any) -> Any:
            while isinstance(node, Node) and node in self.replacements:
                node = self.replacements[node]
            return node if isinstance(node, Node) else self.current(node)

        return map_arg(argument, follow)

    def _insert(self, change: Change) -> None:
        draft, graph = change.draft, change.before.graph
        origin = change.outputs[0] if change.outputs else change.members[-1]
        copies = dict(draft.inputs)
        for node in draft.nodes:
            target = node.target
            if node.op in ("get_attr", "call_module"):
                name, held = draft.attributes[target]
                target = self.owner.add(graph, name or _name_for(node, origin), held)
            if isinstance(target, Node):
                copies[node] = target
                target.meta.setdefault("val", node.meta["val"])
                continue
            with graph.inserting_before(change.before):
                args, kwargs = map_arg((node.args, node.kwargs), copies.__getitem__)
                made = copies[node] = graph.create_node(node.op, target, args, kwargs, type_expr=node.type)
            made.meta = node.meta | {key: copy.copy(origin.meta[key]) for key in INHERITED if key in origin.meta}
            change.new_nodes.append(made)
        for output, result in zip(change.outputs, map_arg(draft.results, copies.__getitem__), strict=True):
            self.replacements[output] = result
            if isinstance(result, Node) and result in change.new_nodes and key_of(result) is None:
                result.meta |= {key: output.meta[key] for key in (*KEYS, "tensor_meta") if key in output.meta}


def _name_for(tensor: Node, origin: Node) -> str:
    """Such as `batch_norm_weight`, after the match and the parameter that takes the tensor."""
    reader = next(iter(tensor.users))
    parameters = getattr(getattr(reader.target, "_schema", None), "arguments", ())
    roles = (parameter.name for parameter, given in zip(parameters, reader.args, strict=False) if given is tensor)
    return f"{origin.name}_{next(roles, 'constant')}"


def _redirect(output: Node, result: object) -> None:
    if isinstance(result, Node):
        output.replace_all_uses_with(result)
        return
    for user in list(output.users):
        user.args, user.kwargs = map_arg((user.args, user.kwargs), lambda node: result if node is output else node)
