// An overlay, indexed by node and totalled by box.

import { append, at, entry } from "./collections";
import type { CategoryData, NodeId, OverlayData, RegionData } from "./data";
import { counted, grouped } from "./format";
import type { Box, Model } from "./model";

/** How many `tone-N` classes the style sheet has. */
export const TONES = 6;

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
const MOST_STRIPES = 24;

export class Paint {
  /** Regions overlap when one source holds another; the smallest comes first. */
  private readonly marks = new Map<NodeId, Mark[]>();
  private readonly reasons = new Map<NodeId, string>();
  private readonly holdingsByBox = new Map<Box, Holdings>();

  constructor(
    readonly data: OverlayData,
    private readonly model: Model,
  ) {
    const regionMarks = data.regions.map((region, index) => {
      const category = at(data.categories, region.category);
      return {
        category,
        region,
        tone: category.tone === "by_region" ? `tone-${index % TONES}` : this.toneOf(category),
      };
    });
    for (const mark of regionMarks.sort((a, b) => a.region.nodes.length - b.region.nodes.length)) {
      for (const node of mark.region.nodes) append(this.marks, node, mark);
    }
    for (const category of data.categories) {
      const mark = { category, tone: this.toneOf(category) };
      for (const node of category.nodes) append(this.marks, node, mark);
    }
    for (const { label, nodes } of data.reasons) {
      for (const node of nodes) this.reasons.set(node, label);
    }
  }

  toneOf(category: CategoryData): string {
    const hasNumber = category.tone === "own" || category.tone === "by_region";
    return `tone-${hasNumber ? this.data.categories.indexOf(category) % TONES : category.tone}`;
  }

  marksOf(node: NodeId | undefined): Mark[] {
    return node === undefined ? [] : (this.marks.get(node) ?? []);
  }

  reasonOf(node: NodeId): string | undefined {
    return this.reasons.get(node);
  }

  regionsOf(category: CategoryData): RegionData[] {
    return this.data.regions.filter((region) => this.data.categories[region.category] === category);
  }

  holdings(box: Box): Holdings {
    return entry(this.holdingsByBox, box, () => {
      const calls = this.callsIn(box);
      const members = new Map<Mark, NodeId[]>();
      for (const node of calls) for (const mark of this.marksOf(node)) append(members, mark, node);
      const shown = calls.map((node) => this.marksOf(node)[0]);
      const inOrder = stripesOf(shown.map((mark) => mark?.tone ?? UNMARKED));
      const alerts = [...members].find(([mark]) => mark.category.tone === "alert");
      return {
        members,
        stripes: inOrder.length <= MOST_STRIPES ? inOrder : this.stripesByCategory(shown),
        tone: inOrder.length === 1 ? shown[0]?.tone : undefined,
        caption: this.caption([...members.keys()].flatMap((mark) => mark.region ?? [])),
        alert: alerts ? `${grouped(alerts[1].length)} ${alerts[0].category.label}` : "",
      };
    });
  }

  /** The calls in a box, in order, with those on their edges that the overlay marks. */
  private callsIn(box: Box): NodeId[] {
    const calls: NodeId[] = [];
    for (const inner of box.contents()) {
      if (inner.node === undefined) continue;
      for (const node of inner.conversions) if (this.marks.has(node)) calls.push(node);
      if (inner.calls > 0) calls.push(inner.node);
    }
    return calls;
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
