// Turns the points that dagre gives an edge into a line that leaves and enters boxes upright, and that meets
// its continuation at the frame of an open box.

import { append, at, clamp, largest } from "./collections";
import type { Size } from "./faces";
import type { Edge, Level, Placed } from "./layout";

export interface Point {
  x: number;
  y: number;
}

export interface Rect extends Point, Size {}

export interface Route extends Edge {
  points: Point[];
  labelAt: Point;
  /** Whether the line stops here, and does not go on inside or outside a frame. */
  hasHead: boolean;
}

/** dagre's points: the two ends, and between them one for each gap and one for each rank that is passed. */
interface Course {
  points: Point[];
  label: Point;
}

/** Where a line meets the top or the bottom of a box. */
interface Joint {
  x: number;
}

const CORNER = 14;
const JOINT_GAP = 12;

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

export function routeEdges(level: Omit<Level, "routes">, edges: Edge[], courses: Course[]): Route[] {
  const middle = (placed: Placed) => placed.y + placed.height / 2;
  const rankHeights = new Map<number, number[]>();
  for (const placed of level.boxes) append(rankHeights, Math.round(middle(placed) * 4), placed.height);
  /** Beside a tall box a line must run straight for the whole of its height. */
  const reach = (y: number) => largest(rankHeights.get(Math.round(y * 4)) ?? []) / 2;

  const sides = { entries: new Map<Placed, Joint[]>(), exits: new Map<Placed, Joint[]>() };
  const plans = edges.map((edge, index) => {
    const { value } = at(edge.wires, 0);
    const course = at(courses, index);
    const isLabel = (point: Point) => edge.label !== undefined && Math.abs(point.y - course.label.y) < 0.5;
    const inner = course.points.slice(1, -1);
    const bends = inner.filter((point, position) => position % 2 === 1 || isLabel(point));
    const joint = (end: Placed | undefined, side: "entries" | "exits", near: Point | undefined): Joint => {
      if (!end) return { x: level[side === "entries" ? "exits" : "entries"].get(value) ?? 0 };
      const port = end.inner?.[side].get(value);
      if (port !== undefined) return { x: end.x + port };
      const free = { x: near?.x ?? end.x };
      append(sides[side], end, free);
      return free;
    };
    const start = joint(edge.from, "exits", bends[0] ?? inner[0]);
    const end = joint(edge.to, "entries", bends.at(-1) ?? inner.at(-1));
    return { edge, course, bends, start, end, hasHead: edge.to !== undefined && !edge.to.inner?.entries.has(value) };
  });
  for (const side of Object.values(sides)) for (const [placed, joints] of side) spread(joints, placed);

  return plans.map(({ edge, course, bends, start, end, hasHead }) => {
    const { from, to } = edge;
    const route = { ...edge, labelAt: course.label, hasHead };
    // Groups can feed each other, and then one edge runs upwards.
    if (from && to && to.y < from.y) return { ...route, points: course.points };
    const upright = (x: number, top: number, bottom: number) => [
      { x, y: top },
      { x, y: bottom },
    ];
    const points = [
      from
        ? upright(start.x, from.y + from.height, middle(from) + reach(middle(from)))
        : upright(start.x, 0, at(course.points, 0).y),
      ...bends.map(({ x, y }) => upright(x, y - reach(y), y + reach(y))),
      to
        ? upright(end.x, middle(to) - reach(middle(to)) - (hasHead ? 5 : 0), to.y)
        : upright(end.x, at(course.points, course.points.length - 1).y, level.height),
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
