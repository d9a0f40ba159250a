// Lays out one open box at a time. To its parent's layout, an open box is one large node.

import { append, at, entry } from "./collections";
import type { NodeId } from "./data";
import type { Faces, Face } from "./faces";
import { HEADER } from "./faces";
import type { Box, Model } from "./model";
import type { Edge, Level, Placed } from "./placement";
import { routeLevel } from "./routes";
import type { Arrangement } from "./routes";
import { Solver } from "./solver";
import type { Arc } from "./solver";
import { stubRoom, Stubs } from "./stubs";
import { wire } from "./wiring";
import type { Wire, Wiring } from "./wiring";

const PORT_WIDTH = 4;
/** Outweighs any edges that would pull a port away from the frame. */
const PORT_WEIGHT = 1000;

/** The boxes that are open, and those whose stubs are listed one by one. */
export interface Expansion {
  opened: Box[];
  unfolded: Box[];
}

export class Layout {
  private readonly stubs: Stubs;
  private readonly wirings = new Map<Box, Wiring>();
  private readonly facesByBox = new Map<Box, Face>();
  private readonly levels = new Map<Box, Level>();
  private readonly solver = new Solver();
  private opened = new Set<Box>();
  private unfolded = new Set<Box>();

  constructor(
    private readonly model: Model,
    private readonly faces: Faces,
  ) {
    this.stubs = new Stubs(model, faces);
  }

  get expansion(): Expansion {
    return { opened: [...this.opened], unfolded: [...this.unfolded] };
  }

  set expansion({ opened, unfolded }: Expansion) {
    this.opened = new Set(opened);
    this.unfolded = new Set(unfolded);
    this.levels.clear();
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

  unfoldStubs(box: Box): void {
    this.unfolded.add(box);
    for (const holder of box.lineage()) this.levels.delete(holder);
  }

  level(box: Box): Level {
    return entry(this.levels, box, () => this.arrange(box));
  }

  private wiring(box: Box): Wiring {
    return entry(this.wirings, box, () => wire(box, box.parent && this.wiring(box.parent)));
  }

  private face(box: Box): Face {
    return entry(this.facesByBox, box, () => this.faces.ofBox(box));
  }

  private place(box: Box, wiring: Wiring): Placed {
    const face = this.face(box);
    const inner = this.isOpen(box) ? this.level(box) : undefined;
    // An open box leaves a stub to the boxes in it, unless the box is a call and the stub is its own.
    const own = (wires: Wire[] | undefined, end: "from" | "to") =>
      (wires ?? []).filter(({ links }) => !inner || links.some((link) => link[end] === box));
    const mayFold = !this.unfolded.has(box);
    const stubs = this.stubs.into(box, own(wiring.stubs.get(box), "to"), mayFold);
    const outlets = this.stubs.outOf(box, own(wiring.outlets.get(box), "from"), mayFold);
    const { width, height } = inner ?? face;
    return { box, face, inner, stubs, outlets, x: 0, y: 0, width, height };
  }

  /** Values between two boxes share a line unless they go on inside one. A shape is written once, where the value is first read. */
  private edgesOf(wires: Wire[], boxes: Placed[]): Edge[] {
    const positions = new Map<Box | undefined, number>(boxes.map(({ box }, index) => [box, index]));
    const positionOf = (end: Box | undefined) => positions.get(end) ?? -1;
    const hasPort = (end: Box | undefined, side: "entries" | "exits", value: NodeId) =>
      !end || boxes[positionOf(end)]?.inner?.[side].has(value) === true;
    const goesOn = ({ to, value, kind }: Wire) => kind !== "predicate" && hasPort(to, "entries", value);
    const bundles = new Map<string, Wire[]>();
    for (const each of wires) {
      const value = hasPort(each.from, "exits", each.value) || goesOn(each) ? each.value : "";
      append(bundles, `${positionOf(each.from)} ${positionOf(each.to)} ${each.kind} ${value}`, each);
    }
    const labelled = new Set<NodeId>();
    return [...bundles.values()].map((bundle) => {
      const first = at(bundle, 0);
      const hasHead = !goesOn(first);
      const label = hasHead ? this.faces.ofEdge(bundle, !labelled.has(first.value)) : undefined;
      if (label && bundle.length === 1) labelled.add(first.value);
      return { wires: bundle, from: boxes[positionOf(first.from)], to: boxes[positionOf(first.to)], label, hasHead };
    });
  }

  private arrange(box: Box): Level {
    const wiring = this.wiring(box);
    const boxes = box.children.map((child) => this.place(child, wiring));
    const edges = this.edgesOf(wiring.wires, boxes);
    const header = box.parent ? { width: this.face(box).headerWidth, height: HEADER } : { width: 0, height: 0 };
    let arrangement = this.solve(boxes, edges, false);
    if (!isWithinPorts(arrangement)) arrangement = this.solve(boxes, edges, true);
    return routeLevel(boxes, edges, arrangement, header);
  }

  /**
   * The ports of each side are nodes for the solver, and arcs tie them to an anchor beyond the frame, which keeps
   * them in one band. Tying the boxes at which a level starts and ends is slower, and seldom needed.
   */
  private solve(boxes: Placed[], edges: Edge[], tiesBoxes: boolean): Arrangement {
    const widths: number[] = [];
    const add = (width: number) => widths.push(width) - 1;
    const valueOf = (edge: Edge) => at(edge.wires, 0).value;
    const addPorts = (crossing: Edge[]) =>
      new Map([...new Set(crossing.map(valueOf))].sort((a, b) => a - b).map((value) => [value, add(PORT_WIDTH)]));
    const [entering, leaving] = [edges.filter((edge) => !edge.from), edges.filter((edge) => !edge.to)];

    const topAnchor = entering.length > 0 ? add(PORT_WIDTH) : -1;
    const top = addPorts(entering);
    const boxNodes = new Map<Placed | undefined, number>(boxes.map((placed) => [placed, add(roomFor(placed))]));
    const bottom = addPorts(leaving);
    const bottomAnchor = leaving.length > 0 ? add(PORT_WIDTH) : -1;

    const arcs = edges.map((edge): Arc => ({
      from: boxNodes.get(edge.from) ?? top.get(valueOf(edge)) ?? topAnchor,
      to: boxNodes.get(edge.to) ?? bottom.get(valueOf(edge)) ?? bottomAnchor,
      width: edge.label?.width ?? 0,
      weight: 1,
    }));
    const tie = (from: number, to: number, weight: number) =>
      from >= 0 && to >= 0 && arcs.push({ from, to, width: 0, weight });
    for (const port of top.values()) tie(topAnchor, port, PORT_WEIGHT);
    for (const port of bottom.values()) tie(port, bottomAnchor, PORT_WEIGHT);
    for (const [placed, node] of tiesBoxes ? boxNodes : []) {
      if (!edges.some(({ to }) => to === placed)) tie(topAnchor, node, 0);
      if (!edges.some(({ from }) => from === placed)) tie(node, bottomAnchor, 0);
    }

    const { centers, courses } = this.solver.solve(widths, arcs);
    const spotsOf = (ports: Map<NodeId, number>) =>
      new Map([...ports].map(([value, node]) => [value, at(centers, node)]));
    return {
      boxes: [...boxNodes.values()].map((node) => at(centers, node)),
      courses: courses.slice(0, edges.length),
      entries: spotsOf(top),
      exits: spotsOf(bottom),
    };
  }
}

/** A box beyond the ports could be in the way of a line between a port and the frame. */
function isWithinPorts({ boxes, entries, exits }: Arrangement): boolean {
  const [[first], [last]] = [entries.values(), exits.values()];
  return boxes.every(({ band }) => band >= (first?.band ?? band) && band <= (last?.band ?? band));
}

/** As much room on either side keeps a chain of boxes in line. */
function roomFor({ stubs, outlets, width }: Placed): number {
  return width + 2 * Math.max(stubRoom(stubs).width, stubRoom(outlets).width);
}
