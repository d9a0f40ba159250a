// The page's data as a tree of boxes, with each edge of the graph entered at every box that it crosses.

import { append, at } from "./collections";
import type { GroupData, NodeData, NodeId, PageData, Traits } from "./data";

/** One node's reading of a value. */
export interface Reading {
  value: NodeId;
  /** The quantize and dequantize nodes on the way, in order. */
  via: NodeId[];
}

export interface Link extends Reading {
  reader: NodeId;
  from: Box;
  to: Box;
}

/** A group that can open, or a node. A module that holds one node is both, and does not open. */
export class Box {
  readonly children: Box[] = [];
  readonly depth: number;
  node: NodeId | undefined;
  readonly incoming: Link[] = [];
  readonly outgoing: Link[] = [];
  /** The state that its node reads. */
  readonly params: Reading[] = [];
  /** The quantize and dequantize nodes that its node is the first to read through. */
  readonly conversions: NodeId[] = [];
  /** How many calls have a box within it, or are it. */
  calls = 0;

  constructor(
    readonly parent: Box | undefined,
    readonly group: GroupData | undefined,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }

  get opens(): boolean {
    return this.children.length > 0;
  }

  /** The box and those that hold it, from the inside outwards. */
  lineage(): Box[] {
    const boxes: Box[] = [this];
    for (let box = this.parent; box; box = box.parent) boxes.push(box);
    return boxes;
  }

  /** The box and all within it, in the order in which they run. */
  contents(boxes: Box[] = []): Box[] {
    boxes.push(this);
    for (const child of this.children) child.contents(boxes);
    return boxes;
  }
}

/** A box, a node that shows in or beside one, or a node that is not drawn. */
export type Target = { box: Box; node?: NodeId | undefined } | { box?: undefined; node: NodeId };

export class Model {
  readonly root: Box;
  readonly boxes: Box[];
  /** The commonest dtype, which labels leave out. */
  readonly usualDtype: string;
  private readonly ownBoxes = new Map<NodeId, Box>();
  private readonly readers = new Map<NodeId, NodeId[]>();

  constructor(readonly data: PageData) {
    this.root = this.addGroup(at(data.groups, 0), undefined);
    this.boxes = this.root.contents();
    for (const [id, box] of this.ownBoxes) this.addReadings(id, box);
    const dtypes = new Map<string, NodeId[]>();
    data.nodes.forEach((node, id) => {
      for (const input of node.inputs ?? []) append(this.readers, input, id);
      const { dtype, shape, role } = this.traits(id);
      if (node.operand !== undefined && role !== "getitem") this.boxOf(id)?.conversions.push(id);
      if (dtype?.includes("float") && shape) append(dtypes, dtype, id);
    });
    this.usualDtype = [...dtypes].sort(([, a], [, b]) => b.length - a.length)[0]?.[0] ?? "float32";
  }

  node(id: NodeId): NodeData {
    return at(this.data.nodes, id);
  }

  traits(id: NodeId): Traits {
    return at(this.data.traits, this.node(id).traits);
  }

  users(id: NodeId): NodeId[] {
    return this.readers.get(id) ?? [];
  }

  /** As the command takes it: `relu`, `true_graph_0:relu`. */
  qualifiedName(id: NodeId): string {
    const { graph } = this.traits(id);
    return graph ? `${graph}:${this.node(id).name}` : this.node(id).name;
  }

  /** Unset for state that nothing reads. */
  boxOf(id: NodeId): Box | undefined {
    return this.ownBoxes.get(this.node(id).host ?? id);
  }

  target(node: NodeId): Target {
    const box = this.boxOf(node);
    return box ? { box, node } : { node };
  }

  /** The innermost module call that is or holds the box. */
  moduleOf(box: Box | undefined): GroupData | undefined {
    return box?.lineage().find((holder) => holder.group?.kind === "module")?.group;
  }

  private addGroup(group: GroupData, parent: Box | undefined): Box {
    const box = new Box(parent, group);
    const [first = -1] = group.items;
    if (group.kind === "module" && group.items.length === 1 && first >= 0) return this.assign(box, first);
    if (group.call !== undefined) this.assign(box, group.call);
    for (const item of group.items) {
      const child =
        item < 0 ? this.addGroup(at(this.data.groups, -item), box) : this.assign(new Box(box, undefined), item);
      box.children.push(child);
      box.calls += child.calls;
    }
    return box;
  }

  private assign(box: Box, id: NodeId): Box {
    const { role } = this.traits(id);
    box.node = id;
    box.calls = role === "input" || role === "output" ? 0 : 1;
    this.ownBoxes.set(id, box);
    return box;
  }

  private addReadings(reader: NodeId, to: Box): void {
    for (const input of this.node(reader).inputs ?? []) {
      const reading = this.trace(input);
      const { role } = this.traits(reading.value);
      const from = this.boxOf(reading.value);
      if (role === "state") to.params.push(reading);
      else if (role !== "graph" && from) addLink({ value: reading.value, via: reading.via, reader, from, to });
    }
  }

  /** Follows a reading back through the nodes that lie on its edge. */
  private trace(value: NodeId): Reading {
    const via: NodeId[] = [];
    for (let id: NodeId | undefined = value; id !== undefined;) {
      const operand: NodeId | undefined = this.node(id).operand;
      if (operand !== undefined && this.traits(id).role !== "getitem") {
        via.push(id);
        value = operand;
      }
      id = operand;
    }
    return { value, via: via.reverse() };
  }
}

function addLink(link: Link): void {
  let from: Box | undefined = link.from;
  let to: Box | undefined = link.to;
  while (from && to && from !== to) {
    if (from.depth > to.depth) {
      from.outgoing.push(link);
      from = from.parent;
    } else {
      to.incoming.push(link);
      to = to.parent;
    }
  }
}
