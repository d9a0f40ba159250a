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
  /** A `cond` chooses by its predicate. A former link is one that only the earlier export of a diff has. */
  kind: "data" | "predicate" | "former";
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
  /** Whether only the earlier export of a diff has it. */
  isRemoved = false;
  /** Among its parent's children. */
  position = 0;

  constructor(
    readonly parent: Box | undefined,
    readonly group: GroupData | undefined,
    /** The group's position in the page's data. */
    readonly groupIndex = -1,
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
export type Target = ({ box: Box; node?: NodeId | undefined } | { box?: undefined; node: NodeId }) & {
  /** The box in or beside which it was picked, which may be far from its own. */
  seenAt?: Box | undefined;
  /** Whether it was picked as the far end of a stub. */
  isFar?: boolean;
};

/** The nodes that some readings read, each once. */
export function valuesOf(readings: Reading[]): NodeId[] {
  return [...new Set(readings.map(({ value }) => value))];
}

export class Model {
  readonly root: Box;
  readonly boxes: Box[];
  /** The commonest dtype, which labels leave out. */
  readonly usualDtype: string;
  private readonly ownBoxes = new Map<NodeId, Box>();
  private readonly readers = new Map<NodeId, NodeId[]>();

  constructor(readonly data: PageData) {
    this.root = this.addGroup(0, undefined);
    this.boxes = this.root.contents();
    for (const [id, box] of this.ownBoxes) this.addReadings(id, box);
    const dtypes = new Map<string, NodeId[]>();
    data.nodes.forEach((node, id) => {
      if (!this.isRemoved(id)) for (const input of node.inputs ?? []) append(this.readers, input, id);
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

  isRemoved(id: NodeId): boolean {
    return this.node(id).formerReaders !== undefined;
  }

  /** As the command takes it: `relu`, `true_graph_0:relu`. A call that a diff found removed is `before:relu`. */
  qualifiedName(id: NodeId): string {
    return [this.isRemoved(id) && "before", this.traits(id).graph, this.node(id).name].filter(Boolean).join(":");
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

  private addGroup(index: number, parent: Box | undefined): Box {
    const group = at(this.data.groups, index);
    const box = new Box(parent, group, index);
    const [first = -1] = group.items;
    if (group.kind === "module" && group.items.length === 1 && first >= 0) return this.assign(box, first);
    if (group.call !== undefined) this.assign(box, group.call);
    for (const item of group.items) {
      const child = item < 0 ? this.addGroup(-item, box) : this.assign(new Box(box, undefined), item);
      child.position = box.children.push(child) - 1;
      box.calls += child.calls;
    }
    box.isRemoved = box.opens && box.node === undefined && box.children.every((child) => child.isRemoved);
    return box;
  }

  private assign(box: Box, id: NodeId): Box {
    const { role } = this.traits(id);
    box.node = id;
    box.isRemoved = this.isRemoved(id);
    box.calls = role === "input" || role === "output" || box.isRemoved ? 0 : 1;
    this.ownBoxes.set(id, box);
    return box;
  }

  /** An operand of a higher-order call goes on to the inputs of its graphs, and so does not end at the call. */
  private addReadings(reader: NodeId, to: Box): void {
    const { inputs = [], fedBy, predicate, formerReaders = [] } = this.node(reader);
    const passedOn = to.opens && new Set(to.contents().map(({ node }) => node !== undefined && this.node(node).fedBy));
    for (const input of fedBy === undefined ? inputs : [fedBy]) {
      if (input === predicate) this.addReading(input, reader, "predicate");
      else if (!passedOn || !passedOn.has(input)) this.addReading(input, reader, to.isRemoved ? "former" : "data");
    }
    for (const former of formerReaders) this.addReading(reader, former, "former");
  }

  private addReading(input: NodeId, reader: NodeId, kind: Link["kind"]): void {
    const { value, via } = this.trace(input);
    const { role } = this.traits(value);
    const [from, to] = [this.boxOf(value), this.boxOf(reader)];
    if (role === "state") to?.params.push({ value, via });
    else if (role !== "graph" && from && to) addLink({ value, via, reader, from, to, kind });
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
