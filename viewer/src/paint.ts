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
    return (node !== undefined && this.marks.get(node)) || [];
  }

  reasonOf(node: NodeId): string | undefined {
    return this.reasons.get(node);
  }

  regionsOf(category: CategoryData): RegionData[] {
    return this.data.regions.filter((region) => this.data.categories[region.category] === category);
  }

  /** The calls in a box, in order, with those on their edges that the overlay marks. */
  callsIn(box: Box): NodeId[] {
    const calls = new Set<NodeId>();
    for (const inner of box.contents()) {
      if (inner.node === undefined || inner.calls === 0) continue;
      for (const { via } of [...inner.incoming, ...inner.params]) {
        for (const node of via) if (this.marks.has(node) && this.model.boxOf(node) === inner) calls.add(node);
      }
      calls.add(inner.node);
    }
    return [...calls];
  }

  holdings(box: Box): Holdings {
    return entry(this.holdingsByBox, box, () => {
      const calls = this.callsIn(box);
      const marks = calls.map((node) => this.marksOf(node)[0]);
      const inOrder = stripesOf(marks.map((mark) => mark?.tone ?? UNMARKED));
      const byCategory = () => stripesOf(marks.map((mark) => (mark ? this.toneOf(mark.category) : UNMARKED)).sort());
      const alerts = marks.filter((mark) => mark?.category.tone === "alert");
      return {
        stripes: inOrder.length <= MOST_STRIPES ? inOrder : byCategory(),
        tone: inOrder.length === 1 ? marks[0]?.tone : undefined,
        caption: this.caption(
          new Set(calls.flatMap((node) => this.marksOf(node).flatMap((mark) => mark.region ?? []))),
        ),
        alert: alerts[0] ? `${grouped(alerts.length)} ${alerts[0].category.label}` : "",
      };
    });
  }

  private caption(regions: Set<RegionData>): string {
    const tags = [...regions].map((region) => region.tag);
    const fits = tags.length === 1 || (tags.length <= 3 && tags.join().length < 16);
    return fits ? tags.join(", ") : counted(tags.length, ...this.data.noun);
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
