// Which of the links within one open box are drawn as edges, and which as stubs.

import { append, entry, largest } from "./collections";
import type { NodeId } from "./data";
import type { Box, Link } from "./model";

/** One value on its way between two children. An end that is unset lies outside the box. */
export interface Wire {
  value: NodeId;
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

/** A value with this many readers is drawn only to the first. Among repeated layers it takes fewer. */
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
    const byValue = new Map<NodeId, Wire>();
    for (const link of links) {
      const make = () => ({ value: link.value, from: childHolding(box, link.from), to, links: [] });
      entry(byValue, link.value, make).links.push(link);
    }
    for (const wire of byValue.values()) wires.push(wire);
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
  for (const wire of wires) if (wire.to) append(readers, wire.value, wire);
  const many = box.group?.kind === "repeat" ? MANY_REPEATS : MANY_READERS;
  return [...readers.values()].flatMap((same) => (same.length >= many ? same.slice(1) : []));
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

/** `outerStubs` reach the box itself as stubs, and so reach everything in it that way. */
export function wire(box: Box, outerStubs: Wire[]): Wiring {
  const outerValues = new Set(outerStubs.map((stub) => stub.value));
  const all = wiresIn(box);
  const cut = new Set([...all.filter((each) => outerValues.has(each.value)), ...widelyRead(box, all)]);
  const kept = () => all.filter((each) => !cut.has(each));
  for (const rule of [overlong, beyondPorts]) for (const each of rule(kept())) cut.add(each);

  const wiring: Wiring = { wires: kept(), stubs: new Map(), outlets: new Map() };
  const drawn = new Set(wiring.wires.map(({ value }) => value));
  for (const each of all) {
    if (!cut.has(each)) continue;
    if (each.to) append(wiring.stubs, each.to, each);
    if (each.from && (!each.to || !drawn.has(each.value))) append(wiring.outlets, each.from, each);
  }
  return wiring;
}
