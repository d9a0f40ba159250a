// Positions from dagre, which is asked as little as possible: a graph is cut wherever it narrows to one node,
// and pieces that are alike are laid out once. A stack of layers then costs what two layers do.

import { Graph, layout } from "@dagrejs/dagre";
import type { EdgeLabel, GraphLabel, NodeLabel } from "@dagrejs/dagre";

import { at, entry } from "./collections";

/** Its width is its label's. */
export interface Arc {
  from: number;
  to: number;
  width: number;
  weight: number;
}

/** A place in one of the horizontal bands, which count from the top. Nothing in a band overlaps. */
export interface Spot {
  x: number;
  band: number;
}

export interface Course {
  /** One for each band between the arc's ends. */
  spots: Spot[];
  /** The position of the one that has room for the label. */
  label: number;
}

/** Parallel to the nodes and to the arcs. */
export interface Solution {
  centers: Spot[];
  courses: Course[];
}

/** One arc from the first of two nodes to the second, which is most pieces of most models. */
const STEP: Solution = {
  centers: [0, 2].map((band) => ({ x: 0, band })),
  courses: [{ spots: [{ x: 0, band: 1 }], label: 0 }],
};

export class Solver {
  private readonly known = new Map<string, Solution>();

  /** `nodes` are widths. The arcs form no cycle. */
  solve(nodes: number[], arcs: Arc[]): Solution {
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
      const isStep = problem.nodes.length === 2 && problem.arcs.length === 1 && problem.arcs[0]?.from === 0;
      const piece = isStep
        ? STEP
        : entry(this.known, JSON.stringify(problem), () => runDagre(problem.nodes, problem.arcs));
      const start = at(piece.centers, 0);
      const joint = solution.centers.pop() ?? start;
      const moved = ({ x, band }: Spot) => ({ x: x - start.x + joint.x, band: band - start.band + joint.band });
      solution.centers.push(...piece.centers.map(moved));
      own.forEach(([index], position) => {
        const { spots, label } = at(piece.courses, position);
        solution.courses[index] = { spots: spots.map(moved), label };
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

/** Heights play no part, so each of dagre's ranks has one `y`, and is one band. */
function runDagre(widths: number[], arcs: Arc[]): Solution {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ nodesep: 24, edgesep: 16, ranksep: 20 });
  const nodeLabels = widths.map((width, index) => {
    const label: NodeLabel = { width, height: 2 };
    graph.setNode(String(index), label);
    return label;
  });
  const arcLabels = arcs.map(({ from, to, width, weight }, index) => {
    const label: EdgeLabel = { width, height: width > 0 ? 2 : 0, weight, labelpos: "c" };
    graph.setEdge(String(from), String(to), label, String(index));
    return label;
  });
  layout(graph);
  const passed = arcLabels.map(({ points = [] }) => points.slice(1, -1));
  const heights = new Set([...nodeLabels, ...passed.flat()].map(({ y = 0 }) => y));
  const bands = new Map([...heights].sort((a, b) => a - b).map((y, band) => [y, band]));
  // dagre puts what comes first on the right.
  const spot = ({ x = 0, y = 0 }: { x?: number; y?: number }) => ({ x: -x, band: bands.get(y) ?? 0 });
  return {
    centers: nodeLabels.map(spot),
    courses: passed.map((points, index) => ({
      spots: points.map(spot),
      label: points.findIndex(({ y }) => y === at(arcLabels, index).y),
    })),
  };
}
