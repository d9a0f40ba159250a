// Turns the points that dagre gives an edge into a line that leaves and enters boxes upright, and that meets
// its continuation at the frame of an open box.

import { append, at, clamp, largest } from "./collections";
import type { NodeId } from "./data";
import type { Point, Rect } from "./geometry";
import type { Edge, Level, Placed, Route } from "./placement";
import type { Course } from "./solver";

/** Where a line meets the top or the bottom of a box. */
interface Joint {
  x: number;
}

const CORNER = 14;
const JOINT_GAP = 12;
const DETOUR = 10;
/** How far a label may move for a straight line. */
const NUDGE = 24;

/** Keeps the joints of one side within it, in their order, and apart. */
function spread(joints: Joint[], { x, width }: Rect): void {
  const gap = Math.min(JOINT_GAP, (width - 2 * CORNER) / joints.length);
  let left = x + CORNER;
  joints.sort((a, b) => a.x - b.x);
  joints.forEach((joint, index) => {
    joint.x = clamp(joint.x, left, x + width - CORNER - gap * (joints.length - 1 - index));
    left = joint.x + gap;
  });
}

type Frame = Omit<Level, "routes">;
type Side = "entries" | "exits";

/** An edge on its way to being a route. */
interface Plan {
  edge: Edge;
  course: Course;
  value: NodeId;
  /** The label, and one point in each rank that the edge passes. */
  bends: Point[];
  start: Joint;
  end: Joint;
}

/** Where the value crosses the frame of an open box, which leaves the line no choice. */
function portOf(placed: Placed | undefined, side: Side, value: NodeId): number | undefined {
  const offset = placed?.inner?.[side].get(value);
  return placed && offset !== undefined ? placed.x + offset : undefined;
}

function planEdge(edge: Edge, course: Course, freeJoints: Record<Side, Map<Placed, Joint[]>>): Plan {
  const { value } = at(edge.wires, 0);
  const inner = course.points.slice(1, -1);
  const port = portOf(edge.from, "exits", value) ?? portOf(edge.to, "entries", value);
  const [only] = inner;
  if (only && inner.length === 1 && port !== undefined && Math.abs(port - only.x) < NUDGE)
    only.x = course.label.x = port;
  const isLabel = (point: Point) => edge.label !== undefined && Math.abs(point.y - course.label.y) < 0.5;
  const bends = inner.filter((point, position) => position % 2 === 1 || isLabel(point));
  const joint = (placed: Placed | undefined, side: Side, near: Point | undefined): Joint => {
    const fixed = portOf(placed, side, value);
    const made = { x: fixed ?? near?.x ?? 0 };
    if (placed && fixed === undefined) append(freeJoints[side], placed, made);
    return made;
  };
  const start = joint(edge.from, "exits", bends[0] ?? inner[0]);
  return { edge, course, value, bends, start, end: joint(edge.to, "entries", bends.at(-1) ?? inner.at(-1)) };
}

/** Moves each port of the frame that has one line to where that line runs straight. */
function straighten(ports: Map<NodeId, number>, plans: Plan[], wanted: (plan: Plan) => number): void {
  const byValue = new Map<NodeId, Plan[]>();
  for (const plan of plans) append(byValue, plan.value, plan);
  for (const [value, [plan, another]] of byValue) {
    if (!plan || another) continue;
    const x = wanted(plan);
    if ([...ports].every(([other, taken]) => other === value || Math.abs(taken - x) >= JOINT_GAP)) ports.set(value, x);
  }
}

/** Groups can feed each other. One line then runs upwards, round the right of both. */
function backwards(from: Rect, to: Rect, start: Joint, end: Joint, course: Course): Point[] {
  const [below, above] = [from.y + from.height + DETOUR, to.y - DETOUR];
  const beside = (rect: Rect, y: number) => ({ x: rect.x + rect.width + DETOUR, y });
  return [
    { x: start.x, y: from.y + from.height },
    { x: start.x, y: below },
    beside(from, below),
    beside(from, from.y),
    ...course.points.slice(1, -1),
    beside(to, to.y + to.height),
    beside(to, above),
    { x: end.x, y: above },
    { x: end.x, y: to.y },
  ];
}

/** Also settles the frame's own `entries` and `exits`. */
export function routeEdges(frame: Frame, edges: Edge[], courses: Course[]): Route[] {
  const freeJoints = { entries: new Map<Placed, Joint[]>(), exits: new Map<Placed, Joint[]>() };
  const plans = edges.map((edge, index) => planEdge(edge, at(courses, index), freeJoints));
  for (const side of Object.values(freeJoints)) for (const [placed, joints] of side) spread(joints, placed);
  const [entering, leaving] = [plans.filter(({ edge }) => !edge.from), plans.filter(({ edge }) => !edge.to)];
  straighten(frame.entries, entering, ({ bends, end }) => (bends[0] ?? end).x);
  straighten(frame.exits, leaving, ({ bends, start }) => (bends.at(-1) ?? start).x);

  const rankHeights = new Map<number, number[]>();
  for (const { y, height } of frame.boxes) append(rankHeights, Math.round(y * 4), height);
  /** The boxes of a rank start level. Beside a tall one, a line must run straight for the whole of its height. */
  const endOfRank = (top: number) => top + largest(rankHeights.get(Math.round(top * 4)) ?? []);
  const upright = (x: number, top: number, bottom: number) => [top, bottom].map((y) => ({ x, y }));

  return plans.map(({ edge, course, value, bends, start, end }) => {
    const { from, to } = edge;
    const hasHead = to !== undefined && portOf(to, "entries", value) === undefined;
    const route = { ...edge, labelAt: course.label, hasHead };
    if (from && to && to.y < from.y) return { ...route, points: backwards(from, to, start, end, course) };
    const points = [
      from
        ? upright(start.x, from.y + from.height, Math.max(endOfRank(from.y), from.y + from.height))
        : upright(frame.entries.get(value) ?? 0, 0, at(course.points, 0).y),
      ...bends.map(({ x, y }) => upright(x, y, endOfRank(y))),
      to
        ? upright(end.x, to.y - (hasHead ? 5 : 0), to.y)
        : upright(frame.exits.get(value) ?? 0, at(course.points, course.points.length - 1).y, frame.height),
    ].flat();
    return { ...route, points };
  });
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
