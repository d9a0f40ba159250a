// What src/view/page_data.cpp writes into the page. All text in it has had its control characters escaped.

/** A position in `PageData.nodes`, which is in graph order. */
export type NodeId = number;
export type Facts = [label: string, text: string][];

export interface PageData {
  title: string;
  facts: Facts;
  nodes: NodeData[];
  traits: Traits[];
  /** The first is the top graph. */
  groups: GroupData[];
  frames: Frame[];
  traces: Trace[];
  traceLines: string[];
  overlays: OverlayData[];
}

export interface NodeData {
  name: string;
  traits: number;
  inputs?: NodeId[];
  /** The node in whose box it shows, if it has no box of its own. */
  host?: NodeId;
  /** What a getitem picks from, or what a quantize or dequantize node on an edge converts. */
  operand?: NodeId;
  /** The name in the model of a parameter, buffer or constant. */
  state?: string;
  /** The state that holds its bytes, if not itself: a tied weight, a subclass, or what a nested graph is fed. */
  stored?: NodeId[];
  /** For an input of a nested graph, the operand that feeds it. */
  fedBy?: NodeId;
  /** The input by which a `cond` chooses. */
  predicate?: NodeId;
  /** Set for a call that only the earlier export of a diff has. These come last, and have no `arguments`. */
  formerReaders?: NodeId[];
}

export type Role =
  | "input"
  | "output"
  | "state"
  | "graph"
  | "getitem"
  | "compute"
  | "assertion"
  | "size"
  | "view"
  | "cast"
  | "quantize"
  | "dequantize"
  | "choose_qparams";

/** What a node has in common with its like in other layers. */
export interface Traits {
  role: Role;
  label: string;
  /** A number among the pieces of an argument is a position in the node's `inputs`. */
  arguments: [name: string, pieces: (string | number)[]][];
  target?: string;
  /** The path of a nested graph. */
  graph?: string;
  dtype?: string;
  shape?: string[];
  /** Unset if the value is no tensor, or its size is unknown. */
  bytes?: number;
  family?: string;
  /** How a user would write the family's function. */
  function?: string;
  callable?: string;
  custom?: string;
  trace?: number;
}

export interface GroupData {
  kind: "graph" | "module" | "source" | "repeat" | "chunk";
  label: string;
  /** A node's id, or the negated position of a group. */
  items: number[];
  path?: string;
  class?: string;
  /** The class as a source: `nn.Linear`. */
  source?: string;
  call?: NodeId;
  repeats?: number;
  /** The innermost frame of model code under which all of it runs, and the one below that at which it starts. */
  site?: number;
  start?: number;
}

export interface Frame {
  file: string;
  line: number;
  function: string;
  code: string;
}

export interface Trace {
  /** Positions in `PageData.traceLines`. */
  lines: number[];
  /** How many Python frames those hold. */
  frames: number;
  /** The innermost frame of the model's own code. */
  site?: number;
}

export interface NodeList {
  label: string;
  nodes: NodeId[];
  note?: string;
  /** In the unit of the overlay's heat. */
  amount?: number;
}

export interface CategoryData extends NodeList {
  tone: "own" | "by_region" | "inherited" | "alert" | "planned" | "excluded" | "added" | "removed" | "changed";
  /** The first node of each call, if calls have several. */
  counted?: NodeId[];
  /** The length of a bar, from 0 to 1. */
  bar?: number;
}

export interface RegionData {
  title: string;
  tag: string;
  category: number;
  /** Under the tone `by_region`, the number of its colour. */
  colour: number;
  nodes: NodeId[];
  inputs: NodeId[];
  outputs: NodeId[];
  params: NodeId[];
  facts: Facts;
  roles: NodeList[];
  /** For a later part of a call that spans graphs, the index of its first part. Only that one is counted. */
  continues?: number;
}

export type Unit = "flops" | "bytes" | "nanoseconds";

/** An amount for each node and each group. A group's is not always the sum of its nodes'. */
export interface HeatData {
  unit: Unit;
  nodes: number[];
  groups: number[];
  /** Those whose amount leaves out something unknown. */
  partialNodes: NodeId[];
  partialGroups: number[];
}

/** The bytes that are live at each call, in the order in which the calls run. */
export interface PlotData {
  nodes: NodeId[];
  bytes: number[];
  /** Whether values of unknown size are missing from it. */
  isPartial: boolean;
}

export interface OverlayData {
  id: string;
  title: string;
  noun: [one: string, several: string];
  summary: Facts;
  /** The pattern, preset or rules that it answers. */
  asked: Facts;
  notes: string[];
  /** A category's `nodes` are those outside its regions. */
  categories: CategoryData[];
  regions: RegionData[];
  question: string;
  reasons: NodeList[];
  findingsTitle: string;
  findings: NodeList[];
  heat?: HeatData;
  plot?: PlotData;
}
