// The horizontal bands of one open box. Boxes and labels lie within bands, and lines cross a band upright, each at a
// place of its own. Lines bend only between bands, where nothing else is. So no line meets a box or another's label.

import { append, at, clamp, largest } from "./collections";
import type { Spot } from "./solver";

/** A box with its stubs, a label, or a line that passes. It reaches `left` and `right` of its `x`. */
export interface Occupant extends Spot {
  left: number;
  right: number;
  height: number;
}

/** A line's way from one band down to another. */
export interface Bend {
  from: Spot;
  to: Spot;
}

const CLEARANCE = 12;
const LEAST_GAP = 14;

/** The height that a line needs to move sideways and still be easy to follow, among `others` that bend there too. */
function heightToBend(distance: number, others: number): number {
  return distance < 1 ? 0 : clamp(18 + distance * 0.14, 0, 64) + Math.min(3 * others, 36);
}

export class Bands {
  private readonly occupants = new Map<number, Occupant[]>();
  private readonly spans = new Map<number, { top: number; bottom: number }>();

  add(occupant: Occupant): Occupant {
    append(this.occupants, occupant.band, occupant);
    return occupant;
  }

  all(): Occupant[] {
    return [...this.occupants.values()].flat();
  }

  /** Moves an occupant within its band, unless another is in the way. Returns whether it is there. */
  tryMove(occupant: Occupant, x: number): boolean {
    if (occupant.x === x) return true;
    const start = x < occupant.x ? x - occupant.left - CLEARANCE : occupant.x;
    const end = x < occupant.x ? occupant.x : x + occupant.right + CLEARANCE;
    const isFree = this.within(occupant.band, start, end).every((other) => other === occupant);
    if (isFree) occupant.x = x;
    return isFree;
  }

  /** Lets neighbours in a band change places wherever `isBetter` says so. Together they take the room that they had. */
  swapNeighbours(isBetter: (left: Occupant, right: Occupant) => boolean): void {
    for (const row of this.occupants.values()) {
      row.sort((a, b) => a.x - b.x);
      for (let index = 1; index < row.length; index++) {
        const [left, right] = [at(row, index - 1), at(row, index)];
        if (!isBetter(left, right)) continue;
        [left.x, right.x] = [right.x + right.right - left.right, left.x - left.left + right.left];
        [row[index - 1], row[index]] = [right, left];
      }
    }
  }

  /** Whether a line may cross a band anywhere between two places. */
  isClear(band: number, one: number, other: number): boolean {
    const [start, end] = [Math.min(one, other) - CLEARANCE / 2, Math.max(one, other) + CLEARANCE / 2];
    return this.within(band, start, end).every(({ height }) => height === 0);
  }

  /** Gives the bands their heights, from `top` down, and returns where the last ends. */
  stack(top: number, bends: Bend[]): number {
    const arriving = new Map<number, Bend[]>();
    for (const bend of bends) if (Math.abs(bend.from.x - bend.to.x) >= 1) append(arriving, bend.to.band, bend);
    let bottom = top - LEAST_GAP;
    for (const band of [...this.occupants.keys()].sort((a, b) => a - b)) {
      const needs = (arriving.get(band) ?? []).map(
        ({ from, to }, _, all) => this.span(from.band).bottom + heightToBend(Math.abs(from.x - to.x), all.length - 1),
      );
      const start = Math.round(largest(needs, bottom + LEAST_GAP));
      bottom = start + largest((this.occupants.get(band) ?? []).map(({ height }) => height));
      this.spans.set(band, { top: start, bottom });
    }
    return Math.max(bottom, top);
  }

  /** Only once they are stacked. */
  span(band: number): { top: number; bottom: number } {
    const span = this.spans.get(band);
    if (!span) throw new RangeError(`band ${band} has no place yet`);
    return span;
  }

  private within(band: number, start: number, end: number): Occupant[] {
    return (this.occupants.get(band) ?? []).filter(({ x, left, right }) => x + right > start && x - left < end);
  }
}
