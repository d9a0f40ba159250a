// Which of the links within one open box are drawn as edges, and which as stubs.

import { append, entry, largest } from "./collections";
import type { NodeId } from "./data";
import type { Box, Link } from "./model";

/** One value on its way between two children. An end that is unset lies outside the box. */
export interface Wire {
  value: NodeId;
  kind: Link["kind"];
  from: Box | undefined;
  to: Box | undefined;
  links: Link[];
}

export interface Wiring {
  wires: Wire[];
  /** By the child that reads them. */
  stubs: Map<Box, Wire[]>;
  /** By the child that makes them, the values that would otherwise seem to go nowhere. */
  outlets: Map<Box, Wire[]>;
}

/** A value with this many readers is drawn only to the first. All beyond the box count as one.
 * Among repeated layers it takes fewer. */
const MANY_READERS = 6;
const MANY_REPEATS = 3;
/** dagre's time grows with the total number of ranks that edges skip. */
const MOST_SKIPPED_RANKS = 400;
/** Once some wires are too long, all that skip more ranks than this are, so that like layers look alike. */
const SHORT_WIRE = 3;
const MOST_PORTS = 48;

function childHolding(parent: Box, inner: Box): Box | undefined {
  let box: Box | undefined = inner;
  while (box && box.parent !== parent) box = box.parent;
  return box;
}

function wiresIn(box: Box): Wire[] {
  const wires: Wire[] = [];
  const bundle = (links: Link[], to: Box | undefined) => {
    const known = new Map<string, Wire>();
    const present = new Set(links.flatMap(({ kind, value }) => (kind === "data" ? value : [])));
    for (const link of links) {
      // Until a predicate reaches its call, and where a former link runs along a present one, it is a value like any.
      const isPlain = link.kind === "predicate" ? link.to !== to : present.has(link.value);
      const [value, kind] = [link.value, isPlain ? "data" : link.kind] as const;
      const make = () => ({ value, kind, from: childHolding(box, link.from), to, links: [] });
      entry(known, `${value} ${kind}`, make).links.push(link);
    }
    for (const wire of known.values()) wires.push(wire);
  };
  for (const child of box.children) bundle(child.incoming, child);
  // The results of a higher-order call leave from its frame, not from within.
  bundle(
    box.outgoing.filter((link) => link.from !== box),
    undefined,
  );
  return wires;
}

function widelyRead(box: Box, wires: Wire[]): Wire[] {
  const readers = new Map<NodeId, Wire[]>();
  for (const wire of wires) append(readers, wire.value, wire);
  const many = box.group?.kind === "repeat" ? MANY_REPEATS : MANY_READERS;
  return [...readers.values()].flatMap((same) => (same.length >= many ? same.slice(1) : []));
}

/** Groups can feed each other, and lines only run downwards. These are the wires that would close a cycle. */
function backward(wires: Wire[]): Wire[] {
  const successors = new Map<Box, Box[]>();
  const leadsTo = (start: Box, goal: Box) => {
    const reached = new Set([start]);
    for (const box of reached) for (const next of successors.get(box) ?? []) reached.add(next);
    return reached.has(goal);
  };
  for (const { from, to } of wires) if (from && to && from.position < to.position) append(successors, from, to);
  return wires.filter(({ from, to }) => {
    if (!from || !to || from.position < to.position) return false;
    if (leadsTo(to, from)) return true;
    append(successors, from, to);
    return false;
  });
}

/** The longest wires, as many as it takes to keep the layout quick. */
function overlong(wires: Wire[]): Wire[] {
  const ranks = new Map<Box, number>();
  const rank = (box: Box | undefined, outside = 0) => (box ? (ranks.get(box) ?? 1) : outside);
  for (const { from, to } of wires) if (to) ranks.set(to, Math.max(rank(to), rank(from) + 1));
  const bottom = largest(ranks.values()) + 1;
  const skipped = ({ from, to }: Wire) => Math.max(0, rank(to, bottom) - rank(from) - 1);
  let total = wires.reduce((sum, each) => sum + skipped(each), 0);
  if (total <= MOST_SKIPPED_RANKS) return [];
  return [...wires]
    .sort((a, b) => skipped(b) - skipped(a))
    .filter((each) => {
      const isCut = total > MOST_SKIPPED_RANKS || skipped(each) > SHORT_WIRE;
      total -= skipped(each);
      return isCut;
    });
}

function beyondPorts(wires: Wire[]): Wire[] {
  return [wires.filter(({ from }) => !from), wires.filter(({ to }) => !to)].flatMap((side) => {
    const kept = new Set([...new Set(side.map(({ value }) => value))].slice(0, MOST_PORTS));
    return side.filter(({ value }) => !kept.has(value));
  });
}

/** What comes or goes without a line in the `outer` wiring, that of the box's parent, has none within it either. */
export function wire(box: Box, outer: Wiring | undefined): Wiring {
  const entering = new Set(
    outer?.wires.flatMap(({ to, kind, value }) => (to === box && kind !== "predicate" ? value : [])),
  );
  const leaving = new Set(outer?.wires.flatMap((each) => (each.from === box ? each.value : [])));
  const isLoose = ({ from, to, value }: Wire) => (!from && !entering.has(value)) || (!to && !leaving.has(value));
  const all = wiresIn(box);
  const cut = new Set([...all.filter(isLoose), ...widelyRead(box, all)]);
  const kept = () => all.filter((each) => !cut.has(each));
  for (const rule of [backward, overlong, beyondPorts]) for (const each of rule(kept())) cut.add(each);

  const wiring: Wiring = { wires: kept(), stubs: new Map(), outlets: new Map() };
  const drawn = new Set(wiring.wires.map(({ value }) => value));
  const isSurprising = ({ from, to }: Wire) => !to || (from !== undefined && from.position > to.position);
  for (const each of all) {
    if (!cut.has(each)) continue;
    if (each.to) append(wiring.stubs, each.to, each);
    if (each.from && (isSurprising(each) || !drawn.has(each.value))) append(wiring.outlets, each.from, each);
  }
  return wiring;
}
