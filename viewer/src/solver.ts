// Positions from dagre, which is asked as little as possible: a graph is cut wherever it narrows to one node,
// and pieces that are alike are laid out once. A stack of layers then costs what two layers do.

import { Graph, layout } from "@dagrejs/dagre";
import type { EdgeLabel, GraphLabel, NodeLabel } from "@dagrejs/dagre";

import { at, entry } from "./collections";
import type { Point, Size } from "./geometry";

/** Its size is its label's. */
export interface Arc extends Size {
  from: number;
  to: number;
  weight: number;
}

export interface Course {
  /** The two ends, and between them one point for each gap and one for each rank that is passed. */
  points: Point[];
  label: Point;
}

/** Parallel to the nodes and to the arcs. */
export interface Solution {
  centers: Point[];
  courses: Course[];
}

export class Solver {
  private readonly known = new Map<string, Solution>();

  solve(nodes: Size[], arcs: Arc[]): Solution {
    const solution: Solution = { centers: [], courses: [] };
    if (nodes.length === 0) return solution;
    let first = 0;
    for (const last of [...waists(nodes.length, arcs), nodes.length - 1]) {
      const isInside = (node: number) => node >= first && node <= last;
      const own = [...arcs.entries()].filter(([, { from, to }]) => isInside(from) && isInside(to));
      const problem = {
        nodes: nodes.slice(first, last + 1),
        arcs: own.map(([, arc]) => ({ ...arc, from: arc.from - first, to: arc.to - first })),
      };
      const piece = entry(this.known, JSON.stringify(problem), () => runDagre(problem.nodes, problem.arcs));
      const start = at(piece.centers, 0);
      const joint = solution.centers.pop() ?? start;
      const moved = ({ x, y }: Point) => ({ x: x - start.x + joint.x, y: y - start.y + joint.y });
      solution.centers.push(...piece.centers.map(moved));
      own.forEach(([index], position) => {
        const { points, label } = at(piece.courses, position);
        solution.courses[index] = { points: points.map(moved), label: moved(label) };
      });
      first = last;
    }
    return solution;
  }
}

/** The inner nodes that all earlier nodes lead to, that lead to all later ones, and that no arc passes by. */
function waists(count: number, arcs: Arc[]): number[] {
  if (arcs.some(({ from, to }) => from > to)) return [];
  const furthest = new Array<number>(count).fill(-1);
  const isFed = new Array<boolean>(count).fill(false);
  for (const { from, to } of arcs) {
    furthest[from] = Math.max(at(furthest, from), to);
    isFed[to] = true;
  }
  const [lastStart, firstEnd] = [isFed.lastIndexOf(false), furthest.indexOf(-1)];
  const found: number[] = [];
  for (let node = 0, reached = -1; node < firstEnd; reached = Math.max(reached, at(furthest, node++))) {
    if (reached === node && node >= lastStart) found.push(node);
  }
  return found;
}

function runDagre(nodes: Size[], arcs: Arc[]): Solution {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ nodesep: 22, edgesep: 14, ranksep: 32, rankalign: "top" });
  const nodeLabels = nodes.map(({ width, height }, index) => {
    const label: NodeLabel = { width, height };
    graph.setNode(String(index), label);
    return label;
  });
  const arcLabels = arcs.map(({ from, to, width, height, weight }, index) => {
    const label: EdgeLabel = { width, height, weight, labelpos: "c" };
    graph.setEdge(String(from), String(to), label, String(index));
    return label;
  });
  layout(graph);
  const point = ({ x = 0, y = 0 }: Partial<Point>) => ({ x, y });
  return {
    centers: nodeLabels.map(point),
    courses: arcLabels.map(({ points = [], ...label }) => ({
      points,
      label: point(label.x === undefined ? at(points, 1) : label),
    })),
  };
}
