// An overlay, indexed by node and totalled by box.

import { append, at, entry } from "./collections";
import type { CategoryData, NodeId, OverlayData, RegionData } from "./data";
import { counted, grouped } from "./format";
import { Heat } from "./heat";
import type { Box } from "./model";
import { numberedTone } from "./tones";

export interface Mark {
  category: CategoryData;
  /** A class of the style sheet. */
  tone: string;
  region?: RegionData;
}

/** Nodes of one colour in the bar of a closed box. */
export interface Stripe {
  tone: string;
  nodes: number;
}

export interface Holdings {
  members: Map<Mark, NodeId[]>;
  stripes: Stripe[];
  /** Set if all that the box holds has one colour. */
  tone: string | undefined;
  caption: string;
  alert: string;
}

const UNMARKED = "tone-none";
/** Tones that red and green alone would not tell apart for everyone. */
const DIFFERENCES = ["added", "removed", "changed"];
const MOST_STRIPES = 24;

/** Whether the user would rather not have a category's nodes there. */
export function isAlert({ tone }: CategoryData): boolean {
  return tone === "alert" || tone === "planned";
}

export class Paint {
  readonly heat: Heat | undefined;
  /** By node. Regions overlap when one source holds another; the smallest comes first. */
  private readonly marks: (Mark[] | undefined)[];
  private reasons: Map<NodeId, string[]> | undefined;
  private readonly tones = new Map<CategoryData, string>();
  private readonly holdingsByBox = new Map<Box, Holdings>();
  private readonly firstsByCategory = new Map<CategoryData, Set<NodeId>>();
  private readonly taggedByParent = new Map<Box, Set<Box>>();

  constructor(
    readonly data: OverlayData,
    nodeCount: number,
  ) {
    this.heat = data.heat && new Heat(data.heat);
    let numbered = 0;
    for (const category of data.categories) {
      const hasNumber = category.tone === "own" || category.tone === "by_region";
      this.tones.set(category, hasNumber ? numberedTone(numbered++) : `tone-${category.tone}`);
    }
    this.marks = new Array<undefined>(nodeCount);
    const add = (mark: Mark, nodes: NodeId[]) => {
      const alone = [mark];
      for (const node of nodes) this.marks[node] = this.marks[node]?.concat(mark) ?? alone;
    };
    for (const region of [...data.regions].sort((a, b) => a.nodes.length - b.nodes.length)) {
      const category = at(data.categories, region.category);
      const tone = category.tone === "by_region" ? numberedTone(region.colour) : this.toneOf(category);
      add({ category, region, tone }, region.nodes);
    }
    for (const category of data.categories) add({ category, tone: this.toneOf(category) }, category.nodes);
  }

  toneOf(category: CategoryData): string {
    return this.tones.get(category) ?? UNMARKED;
  }

  marksOf(node: NodeId | undefined): Mark[] {
    return this.marks[node ?? -1] ?? [];
  }

  reasonsOf(node: NodeId): string[] {
    if (!this.reasons) {
      this.reasons = new Map();
      for (const { label, nodes } of this.data.reasons) for (const each of nodes) append(this.reasons, each, label);
    }
    return this.reasons.get(node) ?? [];
  }

  /** What is written in a node's box: its amount, or the name of a region at its first node in each open box. */
  tagOf(box: Box): string {
    if (this.heat) return this.heat.text(this.heat.ofBox(box));
    const [mark] = this.marksOf(box.node);
    const { parent } = box;
    if (!mark || !parent) return "";
    if (!mark.region) return DIFFERENCES.includes(mark.category.tone) ? mark.category.label : "";
    return entry(this.taggedByParent, parent, () => this.firstOfEachRegion(parent)).has(box) ? mark.region.tag : "";
  }

  /** The nodes that the legend counts for a category: its own, and the first of each of its regions. */
  countedNodes(category: CategoryData): NodeId[] {
    const whole = this.regionsOf(category).filter((region) => region.continues === undefined);
    return [...whole.flatMap((region) => region.nodes.slice(0, 1)), ...(category.counted ?? category.nodes)];
  }

  private regionsOf(category: CategoryData): RegionData[] {
    return this.data.regions.filter((region) => this.data.categories[region.category] === category);
  }

  holdings(box: Box): Holdings {
    return entry(this.holdingsByBox, box, () => {
      const calls = this.callsIn(box);
      const members = new Map<Mark, NodeId[]>();
      for (const node of calls) for (const mark of this.marksOf(node)) append(members, mark, node);
      const shown = calls.map((node) => this.marksOf(node)[0]);
      const inOrder = stripesOf(shown.map((mark) => mark?.tone ?? UNMARKED));
      const alerts = [...members].filter(([mark]) => isAlert(mark.category));
      const alertCount = alerts.reduce((sum, [, nodes]) => sum + nodes.length, 0);
      const regions = [...members.keys()].flatMap((mark) => mark.region ?? []);
      return {
        members,
        stripes: inOrder.length <= MOST_STRIPES ? inOrder : this.stripesByCategory(shown),
        tone: inOrder.length === 1 ? shown[0]?.tone : undefined,
        caption: this.data.noun[0] ? this.caption(regions) : this.tally(members),
        alert: alerts[0] ? `${grouped(alertCount)} ${alerts[0][0].category.label}` : "",
      };
    });
  }

  /** The calls in a box, in order, with those on their edges that the overlay marks. */
  private callsIn(box: Box): NodeId[] {
    const calls: NodeId[] = [];
    for (const inner of box.contents()) {
      if (inner.node === undefined) continue;
      for (const node of inner.conversions) if (this.marks[node]) calls.push(node);
      if (inner.calls > 0 || this.marks[inner.node]) calls.push(inner.node);
    }
    return calls;
  }

  private firstOfEachRegion(parent: Box): Set<Box> {
    const first = new Map<RegionData | undefined, Box>();
    for (const box of parent.children) if (!box.opens) entry(first, this.marksOf(box.node)[0]?.region, () => box);
    return new Set(first.values());
  }

  /** `2 added, 1 changed`, for an overlay without regions. */
  private tally(members: Map<Mark, NodeId[]>): string {
    const order = ([mark]: [Mark, NodeId[]]) => this.data.categories.indexOf(mark.category);
    const told = [...members].filter(([{ category }]) => !isAlert(category) && category.tone !== "excluded");
    const counts = told
      .sort((a, b) => order(a) - order(b))
      .map(([{ category }, nodes]) => {
        const firsts = category.counted && entry(this.firstsByCategory, category, () => new Set(category.counted));
        const count = grouped(firsts ? nodes.filter((node) => firsts.has(node)).length : nodes.length);
        return category.tone === "own" ? `${category.label} × ${count}` : `${count} ${category.label}`;
      });
    return counts.join(", ");
  }

  private stripesByCategory(marks: (Mark | undefined)[]): Stripe[] {
    return [...this.data.categories, undefined]
      .map((category) => ({
        tone: category ? this.toneOf(category) : UNMARKED,
        nodes: marks.filter((mark) => mark?.category === category).length,
      }))
      .filter(({ nodes }) => nodes > 0);
  }

  private caption(parts: RegionData[]): string {
    const firstOf = (part: RegionData) => (part.continues === undefined ? part : this.data.regions[part.continues]);
    const regions = [...new Set(parts.map(firstOf))];
    const count = counted(regions.length, ...this.data.noun);
    if (regions.length > 3) return count;
    const tags = this.data.regions.filter((region) => regions.includes(region)).map((region) => region.tag);
    return tags.length === 1 || tags.join().length < 16 ? tags.join(", ") : count;
  }
}

function stripesOf(tones: string[]): Stripe[] {
  const stripes: Stripe[] = [];
  for (const tone of tones) {
    const last = stripes.at(-1);
    if (last?.tone === tone) last.nodes += 1;
    else stripes.push({ tone, nodes: 1 });
  }
  return stripes;
}
