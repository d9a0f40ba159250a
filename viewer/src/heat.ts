// An amount, such as flops, for every box. All sums come with the page.

import type { HeatData, NodeId } from "./data";
import { amountText, percentText } from "./format";
import type { Box } from "./model";

export interface Amount {
  value: number;
  /** Whether something unknown is missing from it. */
  isPartial: boolean;
}

export class Heat {
  readonly total: Amount;
  private readonly partialNodes: Set<NodeId>;
  private readonly partialGroups: Set<number>;

  constructor(private readonly data: HeatData) {
    this.partialNodes = new Set(data.partialNodes);
    this.partialGroups = new Set(data.partialGroups);
    this.total = this.ofGroup(0);
  }

  ofNode(node: NodeId): Amount {
    return { value: this.data.nodes[node] ?? 0, isPartial: this.partialNodes.has(node) };
  }

  ofBox({ group, groupIndex, node }: Box): Amount {
    return group ? this.ofGroup(groupIndex) : this.ofNode(node ?? -1);
  }

  /** Empty for an amount that is known to be nothing. */
  text({ value, isPartial }: Amount): string {
    return value === 0 && !isPartial ? "" : amountText(this.data.unit, value, isPartial);
  }

  /** With its share of all that is known. */
  textWithShare(amount: Amount): string {
    const hasShare = amount.value > 0;
    return `${this.text(amount)}${hasShare ? ` · ${percentText(amount.value / this.total.value)}` : ""}`;
  }

  private ofGroup(index: number): Amount {
    return { value: this.data.groups[index] ?? 0, isPartial: this.partialGroups.has(index) };
  }
}
