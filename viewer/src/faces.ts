// What is written on boxes, edges and stubs, and how much room that takes. No overlay changes a size, so
// switching overlays moves nothing.

import { append, at, largest } from "./collections";
import type { GroupData, NodeId } from "./data";
import { counted, shapeText } from "./format";
import type { Size } from "./geometry";
import type { Box, Link, Model, Reading } from "./model";
import { fitted, NOTE, TAG, textWidth, TITLE } from "./text";
import type { Wire } from "./wiring";

export const PADDING = 10;
export const HEADER = 28;
export const ROW = 16;
export const GAP = 8;
/** The room before a group's title, for its arrow. */
export const ARROW = 14;
export const STUB_LEAD = 14;
const LONGEST = 260;
const MOST_ROWS = 4;
const MOST_STUBS = 3;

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
}

export interface EdgeLabel extends Size {
  text: string;
  pill: Pill | undefined;
}

export interface Stub {
  text: string;
  /** At the far end. */
  nodes: NodeId[];
  links: Link[];
  width: number;
}

export function tagWidth(text: string): number {
  return text ? textWidth(text, TAG) + 12 : 0;
}

/** What sort of group it is, in a word or two. */
export function kindText({ kind, source }: GroupData): string {
  return source ?? { graph: "graph", module: "module", source: "function", repeat: "modules", chunk: "chunk" }[kind];
}

export class Faces {
  constructor(private readonly model: Model) {}

  ofBox(box: Box): Face {
    return box.group && (box.opens || box.node === undefined)
      ? this.ofGroup(box, box.group)
      : this.ofNode(box, box.node ?? 0);
  }

  /** Unset if there is nothing to say. */
  ofEdge(wires: Wire[], withShape: boolean): EdgeLabel | undefined {
    const pill = this.pill(wires.flatMap((wire) => wire.links));
    const shape = withShape ? this.shape(at(wires, 0).value) : "";
    const text = fitted(wires.length > 1 ? counted(wires.length, "value") : shape, NOTE, LONGEST / 1.5);
    if (!text && !pill) return undefined;
    const width = (pill ? pill.width + 4 : 0) + textWidth(text, NOTE);
    return { text, pill, width, height: 14 };
  }

  ofStubs(wires: Wire[]): Stub[] {
    const byValue = new Map(wires.map(({ value, links }) => [value, links]));
    return this.stubs(byValue);
  }

  ofOutlets(wires: Wire[]): Stub[] {
    const byReader = new Map<NodeId, Link[]>();
    for (const link of wires.flatMap((wire) => wire.links)) append(byReader, link.reader, link);
    return this.stubs(byReader);
  }

  private stubs(byFarEnd: Map<NodeId, Link[]>): Stub[] {
    const sets = [...byFarEnd.keys()].map((node) => [node]);
    if (sets.length > MOST_STUBS) sets.push(sets.splice(MOST_STUBS - 1).flat());
    return sets.map((nodes) => {
      const text = fitted(nodes.length > 1 ? `${nodes.length} more` : this.origin(at(nodes, 0)), TAG, LONGEST / 1.8);
      return { text, nodes, links: nodes.flatMap((node) => byFarEnd.get(node) ?? []), width: tagWidth(text) };
    });
  }

  /** `rotary_emb: cos`, since a name alone rarely says what a value is. */
  private origin(value: NodeId): string {
    const module = this.model.moduleOf(this.model.boxOf(value));
    return `${module ? `${module.label}: ` : ""}${this.model.node(value).name}`;
  }

  private shape(node: NodeId): string {
    return shapeText(this.model.traits(node), this.model.usualDtype);
  }

  private ofGroup(box: Box, group: GroupData): Face {
    const title = fitted(group.label, TITLE, LONGEST);
    const kind = group.call === undefined ? kindText(group) : this.model.traits(group.call).label;
    const note = `${fitted(kind, NOTE, LONGEST)} · ${counted(box.calls, "op")}`;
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
    const width = 2 * PADDING + largest([headerWidth, 44, ...rows.map(rowWidth)]);
    return {
      title,
      note,
      badge: "",
      rows,
      width,
      height: HEADER + (rows.length && rows.length * ROW + 6),
      headerWidth,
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

  private pill(readings: Reading[]): Pill | undefined {
    const nodes = [...new Set(readings.flatMap((reading) => reading.via))];
    if (nodes.length === 0) return undefined;
    const traits = nodes.map((node) => this.model.traits(node));
    const quantize = traits.find(({ role }) => role === "quantize");
    const steps = [quantize && "Q", traits.some(({ role }) => role === "dequantize") && "DQ"].filter(Boolean);
    const text = fitted(`${steps.join("·") || "qparams"} ${quantize?.dtype ?? ""}`.trim(), TAG, LONGEST / 2);
    return { text, nodes, width: tagWidth(text) };
  }
}
