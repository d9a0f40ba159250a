// Turns the solver's places into a level: boxes in their bands, and lines that leave and enter boxes upright and
// meet their continuations at the frames of open boxes.

import { Bands } from "./bands";
import type { Bend, Occupant } from "./bands";
import { append, at, clamp, largest } from "./collections";
import type { NodeId } from "./data";
import type { Point, Rect, Size } from "./geometry";
import type { Edge, Level, Placed, Route } from "./placement";
import type { Course, Spot } from "./solver";
import { stubRoom } from "./stubs";

/** The solver's answer. The lists are parallel to the boxes and to the edges. */
export interface Arrangement {
  boxes: Spot[];
  courses: Course[];
  entries: Map<NodeId, Spot>;
  exits: Map<NodeId, Spot>;
}

type Side = "entries" | "exits";

/** Where a line meets the top or the bottom of a box. It is free unless the line goes on within the box. */
interface Joint extends Spot {
  isFree: boolean;
}

/** An edge on its way to being a route. An end is a joint, or else a port of the level's own frame. */
interface Plan {
  edge: Edge;
  start: Joint | Occupant;
  stops: Occupant[];
  label: Occupant | undefined;
  end: Joint | Occupant;
}

const MARGIN = 20;
/** From the frame to the band of its ports. */
const PORT_MARGIN = 4;
const CORNER = 14;
const JOINT_GAP = 12;
const HEAD = 5;

const isJoint = (end: Joint | Occupant): end is Joint => "isFree" in end;

/** Keeps the free joints of one side within it, in their order, and apart from each other and from its ports. */
function spread(joints: Joint[], { x, width }: Rect, ports: number[]): void {
  const gap = Math.min(JOINT_GAP, (width - 2 * CORNER) / joints.length);
  let left = x + CORNER;
  joints.sort((a, b) => a.x - b.x);
  joints.forEach((joint, index) => {
    joint.x = clamp(joint.x, left, x + width - CORNER - gap * (joints.length - 1 - index));
    const port = ports.find((offset) => Math.abs(x + offset - joint.x) < gap / 2);
    if (port !== undefined) joint.x = x + port + gap * 0.7;
    left = joint.x + gap;
  });
}

class Router {
  private readonly bands = new Bands();
  private readonly bandOf = new Map<Placed, number>();
  private readonly ports: Record<Side, Map<NodeId, Occupant>>;
  private readonly plans: Plan[];

  constructor(
    private readonly boxes: Placed[],
    edges: Edge[],
    arrangement: Arrangement,
  ) {
    boxes.forEach((placed, index) => this.addBox(placed, at(arrangement.boxes, index)));
    const portsOf = (side: Side) => new Map([...arrangement[side]].map(([value, spot]) => [value, this.addStop(spot)]));
    this.ports = { entries: portsOf("entries"), exits: portsOf("exits") };
    this.plans = edges.map((edge, index) => this.plan(edge, at(arrangement.courses, index)));
  }

  route(header: Size): Level {
    this.untangle();
    // A line that could not move at first may, once its neighbour has.
    for (const plan of [...this.plans, ...this.plans]) this.straighten(plan);
    this.settleJoints();
    this.settlePorts();
    for (const plan of this.plans) this.dropNeedlessStops(plan);

    const occupants = this.bands.all();
    const most = (reach: (occupant: Occupant) => number) =>
      occupants.length > 0 ? largest(occupants.map(reach), -Infinity) : 0;
    const [left, right] = [-most(({ x, left }) => left - x), most(({ x, right }) => x + right)];
    const width = Math.max(right - left + 2 * MARGIN, header.width);
    const shift = (width - right - left) / 2;
    const margin = (side: Side) => (this.ports[side].size > 0 ? PORT_MARGIN : MARGIN);
    const height = this.bands.stack(header.height + margin("entries"), this.plans.flatMap(bendsOf)) + margin("exits");
    for (const [placed, band] of this.bandOf) {
      placed.x += shift;
      placed.y = this.bands.span(band).top;
    }
    const crossings = (side: Side) => new Map([...this.ports[side]].map(([value, { x }]) => [value, x + shift]));
    const routes = this.plans.map((plan) => this.routeOf(plan, shift, height));
    return { width, height, boxes: this.boxes, routes, entries: crossings("entries"), exits: crossings("exits") };
  }

  private addBox(placed: Placed, { x, band }: Spot): void {
    const [stubs, outlets, half] = [stubRoom(placed.stubs), stubRoom(placed.outlets), placed.width / 2];
    const height = Math.max(placed.height, stubs.height, outlets.height);
    this.bands.add({ x, band, left: half + stubs.width, right: half + outlets.width, height });
    this.bandOf.set(placed, band);
    placed.x = x - half;
  }

  private addStop({ x, band }: Spot, { width, height }: Size = { width: 0, height: 0 }): Occupant {
    return this.bands.add({ x, band, left: width / 2, right: width / 2, height });
  }

  private plan(edge: Edge, course: Course): Plan {
    const { value } = at(edge.wires, 0);
    const endAt = (placed: Placed | undefined, side: Side, ownSide: Side, mayGoOn: boolean): Joint | Occupant => {
      const port = placed ? undefined : this.ports[ownSide].get(value);
      if (port) return port;
      const offset = mayGoOn ? placed?.inner?.[side].get(value) : undefined;
      return {
        x: (placed?.x ?? 0) + (offset ?? (placed?.width ?? 0) / 2),
        band: (placed && this.bandOf.get(placed)) ?? 0,
        isFree: offset === undefined,
      };
    };
    const stops = course.spots.map((spot, index) =>
      this.addStop(spot, index === course.label ? edge.label : undefined),
    );
    return {
      edge,
      start: endAt(edge.from, "exits", "entries", true),
      stops,
      label: stops[course.label],
      end: endAt(edge.to, "entries", "exits", !edge.hasHead),
    };
  }

  /** Removes crossings that the solver leaves between neighbouring lines. */
  private untangle(): void {
    const neighbours = new Map<Occupant, Spot[]>();
    for (const { start, stops, end } of this.plans) {
      const all = [start, ...stops, end];
      stops.forEach((stop, index) => neighbours.set(stop, [at(all, index), at(all, index + 2)]));
    }
    const crossesNeedlessly = (left: Occupant, right: Occupant) => {
      const [ones, others] = [neighbours.get(left), neighbours.get(right)];
      return !!ones && !!others && ones.reduce((sum, { x }, side) => sum + Math.sign(x - at(others, side).x), 0) > 0;
    };
    for (let round = 0; round < 3; round++) this.bands.swapNeighbours(crossesNeedlessly);
  }

  /** The solver knows only the middle of an open box. This lines a line up with the port that it must pass. */
  private straighten({ start, stops, end }: Plan): void {
    if (isJoint(end) && !end.isFree) [...stops].reverse().every((stop) => this.bands.tryMove(stop, end.x));
    else if (isJoint(start) && !start.isFree) stops.every((stop) => this.bands.tryMove(stop, start.x));
  }

  private settleJoints(): void {
    for (const side of ["entries", "exits"] as const) {
      const joints = new Map<Placed, Joint[]>();
      for (const { edge, start, stops, end } of this.plans) {
        const [placed, joint, near] = side === "exits" ? [edge.from, start, stops[0]] : [edge.to, end, stops.at(-1)];
        if (!placed || !near || !isJoint(joint) || !joint.isFree) continue;
        joint.x = near.x;
        append(joints, placed, joint);
      }
      for (const [placed, own] of joints) spread(own, placed, [...(placed.inner?.[side].values() ?? [])]);
    }
  }

  /** Moves each port of the frame that has one line to where that line runs straight. */
  private settlePorts(): void {
    const nearest = new Map<Occupant, Spot[]>();
    for (const { start, stops, end } of this.plans) {
      if (!isJoint(start)) append(nearest, start, stops[0] ?? end);
      if (!isJoint(end)) append(nearest, end, stops.at(-1) ?? start);
    }
    for (const [port, [near, another]] of nearest) if (near && !another) this.bands.tryMove(port, near.x);
  }

  /** One long curve is easier to follow than two short ones. */
  private dropNeedlessStops(plan: Plan): void {
    const all = [plan.start, ...plan.stops, plan.end];
    let isAfterDropped = false;
    plan.stops = plan.stops.filter((stop, index) => {
      isAfterDropped =
        !isAfterDropped && stop.height === 0 && this.bands.isClear(stop.band, at(all, index).x, at(all, index + 2).x);
      return !isAfterDropped;
    });
  }

  private routeOf({ edge, start, stops, label, end }: Plan, shift: number, frameHeight: number): Route {
    const { from, to } = edge;
    const span = ({ band }: Spot) => this.bands.span(band);
    const upright = ({ x }: Spot, top: number, bottom: number) => [top, bottom].map((y) => ({ x: x + shift, y }));
    const points = [
      upright(start, from ? from.y + from.height : 0, span(start).bottom),
      ...stops.map((stop) => upright(stop, span(stop).top, span(stop).bottom)),
      upright(end, span(end).top - (edge.hasHead ? HEAD : 0), to ? to.y : frameHeight),
    ].flat();
    const labelAt = label ? { x: label.x + shift, y: span(label).top + label.height / 2 } : at(points, 0);
    return { ...edge, points, labelAt };
  }
}

function bendsOf({ start, stops, end }: Plan): Bend[] {
  const spots = [start, ...stops, end];
  return spots.slice(1).map((to, index) => ({ from: at(spots, index), to }));
}

/** Also sets each box's `x` and `y`. */
export function routeLevel(boxes: Placed[], edges: Edge[], arrangement: Arrangement, header: Size): Level {
  return new Router(boxes, edges, arrangement).route(header);
}

/** An SVG path through the points that is upright at each. */
export function pathThrough(points: Point[]): string {
  const round = (value: number) => Math.round(value * 10) / 10;
  let path = "";
  let last: Point | undefined;
  for (const point of points) {
    const [x, y] = [round(point.x), round(point.y)];
    const between = round(((last?.y ?? y) + y) / 2);
    if (!last) path += `M${x} ${y}`;
    else if (last.x !== x) path += `C${last.x} ${between} ${x} ${between} ${x} ${y}`;
    else if (last.y !== y) path += `V${y}`;
    last = { x, y };
  }
  return path;
}
