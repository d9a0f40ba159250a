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
}

export interface Frame {
  file: string;
  line: number;
  function: string;
  code: string;
}

export interface Trace {
  /** Outermost first. */
  frames: number[];
  /** The innermost frame of the model's own code. */
  site?: number;
}

export interface NodeList {
  label: string;
  nodes: NodeId[];
  note?: string;
}

export interface CategoryData extends NodeList {
  tone: "own" | "by_region" | "inherited" | "alert";
}

export interface RegionData {
  title: string;
  tag: string;
  category: number;
  nodes: NodeId[];
  inputs: NodeId[];
  outputs: NodeId[];
  params: NodeId[];
  facts: Facts;
  roles: NodeList[];
  /** For a later part of a call that spans graphs, the index of its first part. Only that one is counted. */
  continues?: number;
}

export interface OverlayData {
  id: string;
  title: string;
  noun: [one: string, several: string];
  summary: Facts;
  notes: string[];
  /** A category's `nodes` are those outside its regions. */
  categories: CategoryData[];
  regions: RegionData[];
  question: string;
  reasons: NodeList[];
  findingsTitle: string;
  findings: NodeList[];
}
