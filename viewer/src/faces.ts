// What is written on boxes, edges and stubs, and how much room that takes. No overlay changes a size, so
// switching overlays moves nothing.

import { append, at, largest } from "./collections";
import type { GroupData, NodeId } from "./data";
import { counted, shapeText } from "./format";
import type { Size } from "./geometry";
import type { Box, Model, Reading } from "./model";
import type { Paint } from "./paint";
import { fitted, NOTE, TAG, textWidth, TITLE } from "./text";
import type { Wire } from "./wiring";

export const PADDING = 10;
export const HEADER = 28;
export const ROW = 16;
export const GAP = 8;
/** The room before a group's title, for its arrow. */
export const ARROW = 14;
const LONGEST = 260;
const MOST_ROWS = 4;
export const LONGEST_TAG = 110;

/** The quantize and dequantize nodes that a reading passes through. */
export interface Pill {
  text: string;
  nodes: NodeId[];
  width: number;
}

export interface ParamRow {
  name: string;
  shape: string;
  nodes: NodeId[];
  pill: Pill | undefined;
}

export interface Face extends Size {
  title: string;
  note: string;
  /** `× 32`. */
  badge: string;
  rows: ParamRow[];
  /** What it needs when it is open. */
  headerWidth: number;
  /** The room at the right of a node's title for any overlay's tag. */
  tagRoom: number;
}

export interface EdgeLabel extends Size {
  text: string;
  pill: Pill | undefined;
}

export function tagWidth(text: string): number {
  return text ? textWidth(text, TAG) + 12 : 0;
}

/** What sort of group it is, in a word or two. */
export function kindText({ kind, source }: GroupData): string {
  return source ?? { graph: "graph", module: "module", source: "function", repeat: "modules", chunk: "chunk" }[kind];
}

export class Faces {
  constructor(
    private readonly model: Model,
    private readonly paints: Paint[],
  ) {}

  ofBox(box: Box): Face {
    return box.group && (box.opens || box.node === undefined)
      ? this.ofGroup(box, box.group)
      : this.ofNode(box, box.node ?? 0);
  }

  /** Unset if there is nothing to say. */
  ofEdge(wires: Wire[], withShape: boolean): EdgeLabel | undefined {
    const pill = this.pill(wires.flatMap((wire) => wire.links));
    const { kind, value } = at(wires, 0);
    const shape = kind === "predicate" ? "predicate" : withShape && kind !== "former" ? this.shape(value) : "";
    const text = fitted(wires.length > 1 ? counted(wires.length, "value") : shape, NOTE, LONGEST / 1.5);
    if (!text && !pill) return undefined;
    const width = (pill ? pill.width : 0) + (text ? textWidth(text, NOTE) + 6 : 0);
    return { text, pill, width, height: 14 };
  }

  /** Unset if the readings pass through no quantize or dequantize node. */
  pill(readings: Reading[]): Pill | undefined {
    const nodes = [...new Set(readings.flatMap((reading) => reading.via))];
    if (nodes.length === 0) return undefined;
    const traits = nodes.map((node) => this.model.traits(node));
    const quantize = traits.find(({ role }) => role === "quantize");
    const steps = [quantize && "Q", traits.some(({ role }) => role === "dequantize") && "DQ"].filter(Boolean);
    const text = fitted(`${steps.join("·") || "qparams"} ${quantize?.dtype ?? ""}`.trim(), TAG, LONGEST / 2);
    return { text, nodes, width: tagWidth(text) };
  }

  private shape(node: NodeId): string {
    return shapeText(this.model.traits(node), this.model.usualDtype);
  }

  private ofGroup(box: Box, group: GroupData): Face {
    const title = fitted(group.label, TITLE, LONGEST);
    const kind = group.call === undefined ? kindText(group) : this.model.traits(group.call).label;
    const note = `${fitted(kind, NOTE, LONGEST)} · ${box.isRemoved ? "removed" : counted(box.calls, "op")}`;
    const badge = group.repeats ? `× ${group.repeats}` : "";
    const titleWidth = ARROW + textWidth(title, TITLE) + (badge ? GAP + tagWidth(badge) : 0);
    const hasOverlays = this.model.data.overlays.length > 0;
    return {
      title,
      note,
      badge,
      rows: [],
      width: 2 * PADDING + largest([titleWidth, ARROW + textWidth(note, NOTE), hasOverlays ? 210 : 100]),
      height: HEADER + ROW + (hasOverlays ? ROW + 10 : 2),
      tagRoom: 0,
      headerWidth: 2 * PADDING + titleWidth + GAP + textWidth(note, NOTE),
    };
  }

  private ofNode(box: Box, id: NodeId): Face {
    const { name } = this.model.node(id);
    const { role, label } = this.model.traits(id);
    const isEnd = role === "input" || role === "output";
    const title = fitted(isEnd ? name : label, TITLE, LONGEST);
    const aside = isEnd ? label : (box.group?.label ?? name);
    // The node `add_3` of the operator `add` reads as its name, with the operator in bold.
    const isSuffix = aside === name && name.startsWith(title) && /^(_\d+)?$/.test(name.slice(title.length));
    const note = isSuffix || aside === title ? aside.slice(title.length) : fitted(aside, NOTE, LONGEST / 1.5);
    const rows = this.rows(box.params);
    const rowWidth = (row: ParamRow) =>
      textWidth(row.name, NOTE) + 2 * GAP + textWidth(row.shape, NOTE) + (row.pill ? row.pill.width + 4 : 0);
    const headerWidth = textWidth(title, TITLE) + (note && !isSuffix ? GAP : 0) + textWidth(note, NOTE);
    const widestTag = largest(this.paints.map((paint) => tagWidth(fitted(paint.tagOf(box), TAG, LONGEST_TAG))));
    // In steps, so that layers whose tags differ in a digit still have one layout.
    const tagRoom = Math.ceil(widestTag / GAP) * GAP;
    const width = 2 * PADDING + largest([headerWidth + tagRoom, 44, ...rows.map(rowWidth)]);
    return {
      title,
      note,
      badge: "",
      rows,
      width,
      height: HEADER + (rows.length && rows.length * ROW + 6),
      headerWidth,
      tagRoom,
    };
  }

  /** Three or more of one shape, as a normalization has, share a row. */
  private rows(params: Reading[]): ParamRow[] {
    const byShape = new Map<string, Reading[]>();
    for (const param of params) append(byShape, `${this.shape(param.value)} ${param.via.length}`, param);
    const sets = [...byShape.values()].flatMap((same) => (same.length >= 3 ? [same] : same.map((param) => [param])));
    if (sets.length > MOST_ROWS) sets.push(sets.splice(MOST_ROWS - 1).flat());
    return sets.map((set) => {
      const nodes = set.map((param) => param.value);
      const name = fitted(this.model.node(at(nodes, 0)).state?.split(".").at(-1) ?? "", NOTE, LONGEST / 2);
      const shapes = new Set(nodes.map((node) => this.shape(node)));
      return {
        name: set.length > 1 ? `${name} +${set.length - 1}` : name,
        shape: shapes.size === 1 ? fitted([...shapes].join(), NOTE, LONGEST) : "",
        nodes,
        pill: this.pill(set),
      };
    });
  }
}
