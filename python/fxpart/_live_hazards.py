"""Whether the rest of a live graph could tell a replacement from its match, by a write or by shared storage.

The effects of both are the library's. A replacement that is a graph or a function is known only here, so here they
are compared.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from torch.fx import Node
from torch.fx.node import map_arg

from . import _native
from ._graph import Snapshot
from ._splits import Effects, effects


def nodes_in(argument: object) -> list[Node]:
    found: list[Node] = []
    map_arg(argument, found.append)
    return found


class Hazards:
    """A live graph's snapshot, with its effects by node."""

    def __init__(self, program: Any) -> None:
        self.snapshot = program if isinstance(program, Snapshot) else Snapshot(program)
        self.position: dict[Any, int] = self.snapshot._indices

    @cached_property
    def effects(self) -> Effects[Node]:
        return effects(self.snapshot)

    @cached_property
    def writes(self) -> dict[Node, list[Node]]:
        return _grouped((effect.node, effect.input) for effect in self.effects.writes)

    @cached_property
    def aliases(self) -> dict[Node, list[Node]]:
        return _grouped((effect.node, effect.input) for effect in self.effects.aliases)

    @cached_property
    def ordered_before(self) -> dict[Node, list[Node]]:
        return _grouped((ordering.after, ordering.before) for ordering in self.effects.orderings)

    @cached_property
    def effectful(self) -> set[Node]:
        return {*self.writes, *(effect.node for effect in self.effects.side_effects)}

    @cached_property
    def checks(self) -> set[Node]:
        """The assertions, and the calls without effects that are made only for them."""
        checks: set[Node] = set(_native.assertions(self.snapshot))
        for node in reversed(self.position) if checks else ():
            if (
                node.op.startswith("call_")
                and node.users
                and checks >= node.users.keys()
                and node not in self.effectful
            ):
                checks.add(node)
        return checks

    @cached_property
    def _mutated(self) -> set[Node]:
        inputs = {mutation.input for mutation in self.effects.mutations}
        shared = (node for group in self.effects.storage_groups if not inputs.isdisjoint(group) for node in group)
        return {
            *inputs,
            *shared,
            *(effect.node for effect in self.effects.side_effects if effect.kind == "layer_state"),
        }

    def may_change(self, node: Node) -> bool:
        """Whether a run may change a weight, or the state of the layer that a node calls."""
        if node in self._mutated:
            return True
        # A layer uses its weights with no edge to them.
        path = f"{node.target}."
        others = (f"{other.target}." for other in self._mutated if other.op in ("get_attr", "call_module"))
        return node.op != "placeholder" and any(other.startswith(path) or path.startswith(other) for other in others)

    @cached_property
    def writer_of(self) -> dict[Node, Node]:
        """For each value whose storage is written, a call that writes it."""
        writers = {effect.input: effect.node for effect in self.effects.writes}
        for group in self.effects.storage_groups:
            if writer := next((writers[node] for node in group if node in writers), None):
                writers |= dict.fromkeys(group, writer)
        return writers

    def of_fusing(self, members: list[Node]) -> str:
        """The first ordering that running the calls as one step would break. Empty if there is none."""
        return _native.first_hazard(self.snapshot, members) if self.ordered_before else ""

    def sources_of(self, value: Node, inside: Collection[Node]) -> dict[Node, bool]:
        """The values whose storage `value` may share, back to the first ones outside, and whether it surely is them."""
        found = {value: True}
        pending = [value]
        while pending:
            if (node := pending.pop()) not in inside:
                continue
            for source in self.aliased_by(node):
                is_sure = found[node] and self.writes.get(node) == [source]
                if source not in found or (found[source] and not is_sure):
                    found[source] = is_sure
                    pending.append(source)
        return found

    def aliased_by(self, node: Node) -> list[Node]:
        # One result of a call shares whatever the call's results do.
        return nodes_in(node.args[:1]) if node.target is operator.getitem else self.aliases.get(node, [])


def _grouped(pairs: Iterable[tuple[Node, Node]]) -> dict[Node, list[Node]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)


class Footprint:
    """What some calls do to the storage of their inputs. `outside` gives the graph's node for each input."""

    def __init__(self, hazards: Hazards, calls: Collection[Node], results: list[Any], outside: Mapping[Node, Node]):
        def inputs_behind(sources: dict[Node, bool]) -> dict[Node, bool]:
            return {outside[node]: is_sure for node, is_sure in sources.items() if node in outside}

        targets = [target for call in calls for target in hazards.writes.get(call, ())]
        self.written = {node for target in targets for node in inputs_behind(hazards.sources_of(target, calls))}
        sources = [hazards.sources_of(result, calls) if isinstance(result, Node) else {} for result in results]
        self.shared = [inputs_behind(found) for found in sources]
        """For each result, the inputs that it may alias, and whether it surely is that input."""
        own = [node for found in sources for node in found if node not in outside]
        self.results_overlap = len(own) > len(set(own))
        self.read = set(outside.values())
        self.has_unknown_calls = bool(hazards.effects.unknown_operators)
        self.holds_state = [any(node.op == "get_attr" and node not in outside for node in found) for found in sources]


class Observers:
    """Judges the replacements of one pass, in order. `runs_at` says to which node each replaced call moves."""

    def __init__(self, hazards: Hazards, runs_at: Mapping[Node, Node]) -> None:
        self._hazards = hazards
        self._runs_at = runs_at
        self._groups = {node: group for group in hazards.effects.storage_groups for node in group}
        # Storage that earlier replacements joined or parted. The snapshot no longer speaks for it.
        self._changed: set[Node] = set()
        # Why it matters what shares a storage, by its first value.
        self._watched: dict[Node, str] = {}
        top = next(iter(hazards.position)).graph
        self._returned = {self._storage(node) for end in top.find_nodes(op="output") for node in end.all_input_nodes}
        for node in hazards.position:
            if node.op == "output" and node.graph is not top:
                self._watch(node.all_input_nodes, "a nested graph returns it")
        self._watch([mutation.input for mutation in hazards.effects.mutations], "the program updates it")
        for writer, targets in hazards.writes.items():
            self._watch(targets, f"{writer.name} writes it")

    def objection(self, members: list[Node], outputs: list[Node], new: Footprint) -> str:
        """Why the replacement may change what another node sees. Empty if it cannot."""
        inside = set(members)
        inputs = {node: node for member in members for node in member.all_input_nodes if node not in inside}
        old = Footprint(self._hazards, inside, outputs, inputs)
        for node in sorted(new.read - old.read, key=self._hazards.position.__getitem__):
            if why := self._watched.get(self._storage(node)):
                return f"the replacement reads {node.name}, which the replaced calls do not, and {why}"
        doubts = {node: f"only the match writes {node.name}" for node in old.written - new.written}
        doubts |= {node: f"only the replacement writes {node.name}" for node in new.written - old.written}
        moved = list(doubts)
        for output, before, after, holds_state in zip(outputs, old.shared, new.shared, new.holds_state, strict=True):
            why = self._watched.get(self._storage(output))
            if why and (holds_state or old.results_overlap or new.results_overlap):
                other = "a constant" if holds_state else "another result"
                return f"{output.name} may share its storage with {other}, and {why}"
            for node in before | after:
                if before.get(node) and after.get(node):
                    continue
                moved.append(node)
                if cause := why or self._watched.get(self._storage(node)):
                    change = f"{output.name} may start or cease to share the storage of {node.name}"
                    doubts.setdefault(node, f"{change}, {cause}")
        for node in sorted(doubts, key=self._hazards.position.__getitem__):
            if witness := self._witness(node, members, inputs):
                return f"{doubts[node]}, and {witness}"
        if moved:
            self._changed.update(map(self._storage, moved + outputs))
        if doubts:
            self._watch([*doubts, *outputs], "it is written")
        return ""

    def exposure(self, outputs: list[Node], new: Footprint) -> str:
        """Why the caller might get two tensors that share storage, where it had two apart. Empty if it cannot."""
        for output, shared, holds_state in zip(outputs, new.shared, new.holds_state, strict=True):
            if new.has_unknown_calls or self._storage(output) not in self._returned:
                continue
            if holds_state:
                return f"{output.name} is returned, and would share storage with a weight"
            for node in shared:
                is_held = self._storage(node) in self._returned or not self._storage(node).op.startswith("call_")
                if is_held and self._storage(node) is not self._storage(output):
                    return (
                        f"{output.name} is returned, and would share storage with {node.name}, which the caller holds"
                    )
        return ""

    def _storage(self, node: Node) -> Node:
        return self._groups[node][0] if node in self._groups else node

    def _watch(self, nodes: Iterable[Node], why: str) -> None:
        self._watched.update(dict.fromkeys(map(self._storage, nodes), why))

    def _witness(self, value: Node, members: list[Node], inputs: Iterable[Node]) -> str:
        """What can still see the storage of `value` once the match starts, other than through the match's results."""
        if self._storage(value) in self._changed:
            return "another replacement has changed what shares that storage"
        position = self._hazards.position
        if twin := next((n for n in inputs if n is not value and self._storage(n) is self._storage(value)), None):
            return f"the match also reads it as {twin.name}"
        start = min(position[members[0]], position[self._runs_at[members[0]]])
        derived = set(members)
        for node in self._groups.get(value, [value]):
            if node in derived or not derived.isdisjoint(self._hazards.aliased_by(node)):
                derived.add(node)
            elif not node.op.startswith("call_"):
                return f"{node.name} outlives the graph"
            else:
                for reader in node.users:
                    latest = max(position[reader], position[self._runs_at.get(reader, reader)])
                    if latest >= start and reader not in members:
                        return f"{reader.name} reads it later"
        return ""
