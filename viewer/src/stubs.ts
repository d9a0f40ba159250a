// What stands beside a box in place of a line: the name of the far end.

import { append, at, entry, largest } from "./collections";
import type { NodeId } from "./data";
import { ROW, tagWidth } from "./faces";
import type { Faces, Pill } from "./faces";
import type { Size } from "./geometry";
import { valuesOf } from "./model";
import type { Box, Link, Model } from "./model";
import { fitted, TAG } from "./text";
import type { Wire } from "./wiring";

export const STUB_LEAD = 20;
const LONGEST_NAME = 190;
const SHORTEST_RUN = 4;

export interface Stub {
  text: string;
  /** At the far end. */
  nodes: NodeId[];
  links: Link[];
  pill: Pill | undefined;
  /** Whether it stands for the stubs of several boxes in a row. */
  isRun: boolean;
  width: number;
}

/** `whole` is set if the stub names a box, and not one of its several values. */
type NamedStub = Stub & { whole: Box | undefined };

export function stubRoom(stubs: Stub[]): Size {
  return { width: largest(stubs.map((stub) => stub.width + STUB_LEAD)), height: stubs.length * ROW };
}

/** The outermost module or call that holds `far` and not `near`. Piles and chunks have no name that helps. */
function outermostApart(far: Box, near: Box): Box {
  const shared = new Set(near.lineage());
  const apart = far
    .lineage()
    .filter((box) => !shared.has(box) && box.group?.kind !== "repeat" && box.group?.kind !== "chunk");
  return apart.at(-1) ?? far;
}

export class Stubs {
  private readonly ambiguities = new Map<Box, boolean>();

  constructor(
    private readonly model: Model,
    private readonly faces: Faces,
  ) {}

  /** One for each value. */
  into(box: Box, wires: Wire[], mayFold: boolean): Stub[] {
    const stubs = wires.map(({ value, kind, links }) => {
      const far = outermostApart(at(links, 0).from, box);
      const isWhole = kind !== "predicate" && !this.isAmbiguous(far);
      const name = isWhole ? this.nameOf(far) : this.nameWithin(far, value);
      const text = kind === "predicate" ? `predicate ${name}` : name;
      return this.stub(text, [value], links, isWhole ? far : undefined, this.faces.pill(links));
    });
    return mayFold ? foldRuns(stubs) : stubs;
  }

  /** One for each group that reads. */
  outOf(box: Box, wires: Wire[], mayFold: boolean): Stub[] {
    const byGroup = new Map<Box, Link[]>();
    for (const link of wires.flatMap((wire) => wire.links)) append(byGroup, outermostApart(link.to, box), link);
    const stubs = [...byGroup].map(([far, links]) =>
      this.stub(this.nameOf(far), [...new Set(links.map(({ reader }) => reader))], links, far, undefined),
    );
    return mayFold ? foldRuns(stubs) : stubs;
  }

  private stub(
    name: string,
    nodes: NodeId[],
    links: Link[],
    whole: Box | undefined,
    pill: Pill | undefined,
  ): NamedStub {
    const text = fitted(name, TAG, LONGEST_NAME);
    return { text, nodes, links, pill, whole, isRun: false, width: tagWidth(text) + (pill ? pill.width + 2 : 0) };
  }

  private nameOf({ group, node }: Box): string {
    return group?.label ?? this.model.node(node ?? 0).name;
  }

  /** `rotary_emb: cos`. */
  private nameWithin(far: Box, value: NodeId): string {
    const [outer, inner] = [this.nameOf(far), this.model.node(value).name];
    return outer === inner ? inner : `${outer}: ${inner}`;
  }

  /** Whether the box's name leaves open which value is meant: it has several, or its module is called again. */
  private isAmbiguous(box: Box): boolean {
    const isTwin = (other: Box) => other !== box && other.group?.label === box.group?.label;
    return entry(
      this.ambiguities,
      box,
      () =>
        valuesOf(box.outgoing).length > 1 || (box.group !== undefined && (box.parent?.children.some(isTwin) ?? false)),
    );
  }
}

/** The stubs of boxes that follow one another become one: `denselayer1 … denselayer9`. */
function foldRuns(stubs: NamedStub[]): Stub[] {
  const runs: NamedStub[][] = [];
  for (const stub of stubs) {
    const [run, last] = [runs.at(-1), runs.at(-1)?.at(-1)];
    const follows = stub.whole !== undefined && last?.whole?.parent?.children[last.whole.position + 1] === stub.whole;
    if (run && follows && !stub.pill && !last.pill) run.push(stub);
    else runs.push([stub]);
  }
  return runs.flatMap((run): Stub[] => {
    if (run.length < SHORTEST_RUN) return run;
    const text = `${at(run, 0).text} … ${at(run, run.length - 1).text} (${run.length})`;
    const [nodes, links] = [run.flatMap((stub) => stub.nodes), run.flatMap((stub) => stub.links)];
    return [{ text, nodes, links, pill: undefined, isRun: true, width: tagWidth(text) }];
  });
}
