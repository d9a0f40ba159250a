// Lays out one open box at a time with dagre. To its parent's layout, an open box is one large node.

import { Graph, layout } from "@dagrejs/dagre";
import type { EdgeLabel as DagreEdge, GraphLabel, NodeLabel } from "@dagrejs/dagre";

import { append, at, entry, largest } from "./collections";
import type { NodeId } from "./data";
import { Faces, HEADER, ROW, STUB_LEAD } from "./faces";
import type { EdgeLabel, Face, Size, Stub } from "./faces";
import type { Box, Model } from "./model";
import { routeEdges } from "./routes";
import type { Point, Rect, Route } from "./routes";
import { wire } from "./wiring";
import type { Wire, Wiring } from "./wiring";

export interface Placed extends Rect {
  box: Box;
  face: Face;
  stubs: Stub[];
  /** Set if the box is open. */
  inner: Level | undefined;
}

/** An open box. Coordinates count from its top left corner. */
export interface Level extends Size {
  boxes: Placed[];
  routes: Route[];
  /** Where each value crosses the top and the bottom of the frame. */
  entries: Map<NodeId, number>;
  exits: Map<NodeId, number>;
}

/** The wires that are drawn as one line. An end is a child, or else the point where the value crosses the frame. */
export interface Edge {
  wires: Wire[];
  from: Placed | undefined;
  to: Placed | undefined;
  label: EdgeLabel | undefined;
}

interface Arc {
  from: string;
  to: string;
  width: number;
  height: number;
  weight: number;
}

interface Solution {
  centers: Map<string, Point>;
  arcs: { points: Point[]; label: Point }[];
}

const MARGIN = 18;
const PORT: Size = { width: 4, height: 1 };
/** Outweighs any edges that would pull a port away from the frame. */
const PORT_WEIGHT = 200;

export class Layout {
  private readonly faces: Faces;
  private readonly wirings = new Map<Box, Wiring>();
  private readonly levels = new Map<Box, Level>();
  /** By the sizes and arcs that dagre was given, so that like layers are laid out once. */
  private readonly solutions = new Map<string, Solution>();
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

  private place(box: Box, stubWires: Wire[]): Placed {
    const face = this.faces.ofBox(box);
    const inner = this.isOpen(box) ? this.level(box) : undefined;
    const stubs = this.faces.ofStubs(
      stubWires.filter((stub) => !inner?.entries.has(stub.value) && endsAt(stub, box, inner)),
    );
    const { width, height } = inner ?? face;
    return { box, face, inner, stubs, x: 0, y: 0, width, height };
  }

  /** Values between two closed boxes share a line. A shape is written once, where the value is first read. */
  private edgesOf(wires: Wire[], placed: Map<Box | undefined, Placed>, names: Map<Box | undefined, string>): Edge[] {
    const bundles = new Map<string, Wire[]>();
    for (const each of wires) {
      const isClosed = (end: Box | undefined) => end !== undefined && !this.isOpen(end);
      const value = isClosed(each.from) && isClosed(each.to) ? "" : each.value;
      append(bundles, `${names.get(each.from) ?? ""} ${names.get(each.to) ?? ""} ${value}`, each);
    }
    const labelled = new Set<NodeId>();
    return [...bundles.values()].map((bundle) => {
      const { from, to, value } = at(bundle, 0);
      const target = placed.get(to);
      const ends = target && !target.inner?.entries.has(value);
      const label = ends ? this.faces.ofEdge(bundle, !labelled.has(value)) : undefined;
      if (ends && bundle.length === 1) labelled.add(value);
      return { wires: bundle, from: placed.get(from), to: target, label };
    });
  }

  private arrange(box: Box): Level {
    const { wires, stubs } = this.wiring(box);
    const boxes = box.children.map((child) => this.place(child, stubs.get(child) ?? []));
    const names = new Map<Box | undefined, string>(boxes.map((placed, index) => [placed.box, `box ${index}`]));
    const edges = this.edgesOf(wires, new Map(boxes.map((placed) => [placed.box, placed])), names);

    const sizes = new Map<string, Size>(boxes.map((placed, index) => [`box ${index}`, roomFor(placed)]));
    const ports = { top: new Map<NodeId, string>(), bottom: new Map<NodeId, string>() };
    const port = (side: "top" | "bottom", value: NodeId) =>
      entry(ports[side], value, () => `${side} ${ports[side].size}`);
    const arcs = edges.map(({ wires: bundle, label }): Arc => {
      const { from, to, value } = at(bundle, 0);
      const ends = { from: names.get(from) ?? port("top", value), to: names.get(to) ?? port("bottom", value) };
      return { ...ends, width: label?.width ?? 0, height: label?.height ?? 0, weight: 1 };
    });
    const tie = (from: string, to: string, weight: number) => {
      for (const name of [from, to]) if (!sizes.has(name)) sizes.set(name, PORT);
      arcs.push({ from, to, width: 0, height: 0, weight });
    };
    for (const name of ports.top.values()) tie("top", name, PORT_WEIGHT);
    for (const name of ports.bottom.values()) tie(name, "bottom", PORT_WEIGHT);

    const solution = entry(this.solutions, JSON.stringify([[...sizes], arcs]), () => solve(sizes, arcs));
    const center = (name: string) => solution.centers.get(name) ?? { x: 0, y: 0 };
    const drawnArcs = solution.arcs.slice(0, edges.length);
    const extent = extentOf([
      ...boxes.map((placed, index) => inkOf(placed, center(`box ${index}`))),
      ...[...ports.top.values(), ...ports.bottom.values()].map((name) => around(center(name), PORT)),
      ...drawnArcs.flatMap((arc, index) => [
        around(arc.label, at(arcs, index)),
        ...arc.points.slice(1, -1).map((point) => around(point, PORT)),
      ]),
    ]);

    const header = box.parent ? HEADER : 0;
    const width = Math.max(extent.width + 2 * MARGIN, box.parent ? this.faces.ofBox(box).headerWidth : 0);
    const above = header + (ports.top.size > 0 ? 0 : MARGIN);
    const height = above + extent.height + (ports.bottom.size > 0 ? 0 : MARGIN);
    const moved = ({ x, y }: Point) => ({ x: x - extent.x + (width - extent.width) / 2, y: y - extent.y + above });
    boxes.forEach((placed, index) => Object.assign(placed, around(moved(center(`box ${index}`)), placed)));
    const crossings = (side: Map<NodeId, string>) =>
      new Map([...side].map(([value, name]) => [value, moved(center(name)).x]));
    const level = { width, height, boxes, entries: crossings(ports.top), exits: crossings(ports.bottom) };
    const courses = drawnArcs.map((arc) => ({ points: arc.points.map(moved), label: moved(arc.label) }));
    return { ...level, routes: routeEdges(level, edges, courses) };
  }
}

/** Within an open box, a stub is drawn again beside each reader. */
function endsAt(stub: Wire, box: Box, inner: Level | undefined): boolean {
  return !inner || stub.links.some((link) => link.to === box);
}

function stubRoom({ stubs }: Placed): Size {
  return { width: largest(stubs.map((stub) => stub.width + STUB_LEAD)), height: stubs.length * ROW };
}

/** Stubs hang on the left. As much room on the right keeps a chain of boxes in line. */
function roomFor(placed: Placed): Size {
  const stubs = stubRoom(placed);
  return { width: placed.width + 2 * stubs.width, height: Math.max(placed.height, stubs.height) };
}

function inkOf(placed: Placed, center: Point): Rect {
  const room = around(center, roomFor(placed));
  return { ...room, width: room.width - stubRoom(placed).width };
}

function around(center: Point, { width, height }: Size): Rect {
  return { x: center.x - width / 2, y: center.y - height / 2, width, height };
}

export function extentOf(rects: Rect[]): Rect {
  if (rects.length === 0) return { x: 0, y: 0, width: 0, height: 0 };
  const most = (measure: (rect: Rect) => number) => largest(rects.map(measure), -Infinity);
  const [x, y] = [-most((rect) => -rect.x), -most((rect) => -rect.y)];
  return { x, y, width: most((rect) => rect.x + rect.width) - x, height: most((rect) => rect.y + rect.height) - y };
}

function solve(sizes: Map<string, Size>, arcs: Arc[]): Solution {
  const graph = new Graph<GraphLabel, NodeLabel, DagreEdge>({ multigraph: true });
  graph.setGraph({ nodesep: 22, edgesep: 14, ranksep: 28 });
  for (const [name, { width, height }] of sizes) graph.setNode(name, { width, height });
  const labels = arcs.map(({ from, to, width, height, weight }, index) => {
    const label: DagreEdge = { width, height, weight, labelpos: "c" };
    graph.setEdge(from, to, label, String(index));
    return label;
  });
  if (sizes.size > 0) layout(graph);
  const point = ({ x = 0, y = 0 }: Partial<Point>) => ({ x, y });
  return {
    centers: new Map([...sizes.keys()].map((name) => [name, point(graph.node(name))])),
    arcs: labels.map(({ points = [], ...label }) => ({
      points,
      label: point(label.x === undefined ? (points[1] ?? {}) : label),
    })),
  };
}
