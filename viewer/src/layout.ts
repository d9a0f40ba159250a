// Lays out one open box at a time. To its parent's layout, an open box is one large node.

import { append, at, entry, largest } from "./collections";
import type { NodeId } from "./data";
import { Faces, HEADER, ROW, STUB_LEAD } from "./faces";
import type { Face, Stub } from "./faces";
import { around, extentOf } from "./geometry";
import type { Point, Rect, Size } from "./geometry";
import type { Box, Model } from "./model";
import type { Edge, Level, Placed } from "./placement";
import { routeEdges } from "./routes";
import { Solver } from "./solver";
import type { Arc } from "./solver";
import { wire } from "./wiring";
import type { Wire, Wiring } from "./wiring";

const MARGIN = 20;
/** Lines that fork or join bend, which takes more height than a label leaves. */
const BEND_ROOM = 14;
const PORT: Size = { width: 4, height: 1 };
/** Outweighs any edges that would pull a port away from the frame. */
const PORT_WEIGHT = 200;

export class Layout {
  private readonly faces: Faces;
  private readonly wirings = new Map<Box, Wiring>();
  private readonly facesByBox = new Map<Box, Face>();
  private readonly levels = new Map<Box, Level>();
  private readonly solver = new Solver();
  private readonly opened = new Set<Box>();

  constructor(private readonly model: Model) {
    this.faces = new Faces(model);
  }

  isOpen(box: Box): boolean {
    return box === this.model.root || this.opened.has(box);
  }

  setOpen(box: Box, isOpen: boolean): void {
    if (!box.opens || !box.parent || this.isOpen(box) === isOpen) return;
    if (isOpen) this.opened.add(box);
    else this.opened.delete(box);
    for (const holder of box.parent.lineage()) this.levels.delete(holder);
  }

  level(box: Box): Level {
    return entry(this.levels, box, () => this.arrange(box));
  }

  private wiring(box: Box): Wiring {
    return entry(this.wirings, box, () => wire(box, (box.parent && this.wiring(box.parent).stubs.get(box)) ?? []));
  }

  private face(box: Box): Face {
    return entry(this.facesByBox, box, () => this.faces.ofBox(box));
  }

  private place(box: Box, wiring: Wiring): Placed {
    const face = this.face(box);
    const inner = this.isOpen(box) ? this.level(box) : undefined;
    const stubs = this.faces.ofStubs((wiring.stubs.get(box) ?? []).filter((stub) => endsAt(stub, box, inner)));
    const outlets = this.faces.ofOutlets(wiring.outlets.get(box) ?? []);
    const { width, height } = inner ?? face;
    return { box, face, inner, stubs, outlets, x: 0, y: 0, width, height };
  }

  /** Values between two boxes share a line unless they go on inside one. A shape is written once, where the value is first read. */
  private edgesOf(wires: Wire[], boxes: Placed[]): Edge[] {
    const positions = new Map<Box | undefined, number>(boxes.map(({ box }, index) => [box, index]));
    const positionOf = (end: Box | undefined) => positions.get(end) ?? -1;
    const hasPort = (end: Box | undefined, side: "entries" | "exits", value: NodeId) =>
      !end || boxes[positionOf(end)]?.inner?.[side].has(value) === true;
    const bundles = new Map<string, Wire[]>();
    for (const each of wires) {
      const value =
        hasPort(each.from, "exits", each.value) || hasPort(each.to, "entries", each.value) ? each.value : "";
      append(bundles, `${positionOf(each.from)} ${positionOf(each.to)} ${value}`, each);
    }
    const labelled = new Set<NodeId>();
    return [...bundles.values()].map((bundle) => {
      const { from, to, value } = at(bundle, 0);
      const target = boxes[positionOf(to)];
      const ends = target && !target.inner?.entries.has(value);
      const label = ends ? this.faces.ofEdge(bundle, !labelled.has(value)) : undefined;
      if (ends && bundle.length === 1) labelled.add(value);
      return { wires: bundle, from: boxes[positionOf(from)], to: target, label };
    });
  }

  private arrange(box: Box): Level {
    const wiring = this.wiring(box);
    const boxes = box.children.map((child) => this.place(child, wiring));
    const edges = this.edgesOf(wiring.wires, boxes);
    const { nodes, arcs, ports, firstBox } = problemOf(boxes, edges);
    const solution = this.solver.solve(nodes, arcs);
    const center = (node: number) => at(solution.centers, node);
    const drawn = solution.courses.slice(0, edges.length);
    const extent = extentOf([
      ...boxes.map((placed, index) => inkOf(placed, center(firstBox + index))),
      ...[...ports.top.values(), ...ports.bottom.values()].map((node) => around(center(node), PORT)),
      ...drawn.flatMap(({ label, points }, index) => [
        around(label, at(arcs, index)),
        ...points.slice(1, -1).map((point) => around(point, PORT)),
      ]),
    ]);

    const width = Math.max(extent.width + 2 * MARGIN, box.parent ? this.face(box).headerWidth : 0);
    const above = (box.parent ? HEADER : 0) + (ports.top.size > 0 ? 0 : MARGIN);
    const height = above + extent.height + (ports.bottom.size > 0 ? 0 : MARGIN);
    const moved = ({ x, y }: Point) => ({ x: x - extent.x + (width - extent.width) / 2, y: y - extent.y + above });
    boxes.forEach((placed, index) => {
      const room = around(moved(center(firstBox + index)), roomFor(placed));
      placed.x = room.x + (room.width - placed.width) / 2;
      placed.y = room.y;
    });
    const crossings = (side: Map<NodeId, number>) =>
      new Map([...side].map(([value, node]) => [value, moved(center(node)).x]));
    const frame = { width, height, boxes, entries: crossings(ports.top), exits: crossings(ports.bottom) };
    const courses = drawn.map(({ points, label }) => ({ points: points.map(moved), label: moved(label) }));
    return { ...frame, routes: routeEdges(frame, edges, courses) };
  }
}

/**
 * The solver's nodes from top to bottom, and an arc for each edge, in order. The ports of each side are nodes
 * too, and further arcs tie them to an anchor beyond the frame, which keeps them in one rank.
 */
function problemOf(boxes: Placed[], edges: Edge[]) {
  const nodes: Size[] = [];
  const add = (size: Size) => nodes.push(size) - 1;
  const valueOf = (edge: Edge) => at(edge.wires, 0).value;
  const addPorts = (crossing: Edge[]) =>
    new Map([...new Set(crossing.map(valueOf))].map((value) => [value, add(PORT)]));
  const [entering, leaving] = [edges.filter((edge) => !edge.from), edges.filter((edge) => !edge.to)];

  const topAnchor = entering.length > 0 ? add(PORT) : -1;
  const top = addPorts(entering);
  const firstBox = nodes.length;
  const boxNodes = new Map<Placed | undefined, number>(boxes.map((placed) => [placed, add(roomFor(placed))]));
  const bottom = addPorts(leaving);
  const bottomAnchor = leaving.length > 0 ? add(PORT) : -1;

  const forksOrJoins = (edge: Edge) =>
    edges.some((other) => other !== edge && (other.from === edge.from || other.to === edge.to));
  const tie = (from: number, to: number): Arc => ({ from, to, width: 0, height: 0, weight: PORT_WEIGHT });
  const arcs = edges.map((edge): Arc => ({
    from: boxNodes.get(edge.from) ?? top.get(valueOf(edge)) ?? topAnchor,
    to: boxNodes.get(edge.to) ?? bottom.get(valueOf(edge)) ?? bottomAnchor,
    width: edge.label?.width ?? 0,
    height: (edge.label?.height ?? 0) + (forksOrJoins(edge) ? BEND_ROOM : 0),
    weight: 1,
  }));
  for (const port of top.values()) arcs.push(tie(topAnchor, port));
  for (const port of bottom.values()) arcs.push(tie(port, bottomAnchor));
  return { nodes, arcs, ports: { top, bottom }, firstBox };
}

/** Within an open box, a stub is drawn again beside each reader. */
function endsAt(stub: Wire, box: Box, inner: Level | undefined): boolean {
  return !inner || stub.links.some((link) => link.to === box);
}

function stubRoom(stubs: Stub[]): Size {
  return { width: largest(stubs.map((stub) => stub.width + STUB_LEAD)), height: stubs.length * ROW };
}

/** As much room on either side keeps a chain of boxes in line. */
function roomFor({ stubs, outlets, width, height }: Placed): Size {
  const [left, right] = [stubRoom(stubs), stubRoom(outlets)];
  return { width: width + 2 * Math.max(left.width, right.width), height: Math.max(height, left.height, right.height) };
}

function inkOf(placed: Placed, center: Point): Rect {
  const [left, right] = [stubRoom(placed.stubs).width, stubRoom(placed.outlets).width];
  const { y, height } = around(center, roomFor(placed));
  return { x: center.x - placed.width / 2 - left, y, width: left + placed.width + right, height };
}
