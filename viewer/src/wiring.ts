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
}

/** A value with this many readers is drawn only to the first. Among repeated layers it takes fewer. */
const MANY_READERS = 6;
const MANY_REPEATS = 3;
/** dagre's time grows with the total number of ranks that edges skip. */
const MOST_SKIPPED_RANKS = 400;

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

/** The longest wires between children, as many as it takes to keep the layout quick. */
function overlong(wires: Wire[]): Wire[] {
  const ranks = new Map<Box | undefined, number>();
  const rank = (box: Box | undefined) => ranks.get(box) ?? 0;
  for (const { from, to } of wires) if (to) ranks.set(to, largest([rank(to), rank(from) + 1]));
  const skipped = (wire: Wire) => Math.max(0, rank(wire.to) - rank(wire.from) - 1);
  let total = wires.reduce((sum, wire) => sum + skipped(wire), 0);
  const dropped: Wire[] = [];
  for (const wire of [...wires].sort((a, b) => skipped(b) - skipped(a))) {
    if (total <= MOST_SKIPPED_RANKS) break;
    total -= skipped(wire);
    dropped.push(wire);
  }
  return dropped;
}

/** `outerStubs` reach the box itself as stubs, and so reach everything in it that way. */
export function wire(box: Box, outerStubs: Wire[]): Wiring {
  const outerValues = new Set(outerStubs.map((stub) => stub.value));
  const all = wiresIn(box);
  const cut = new Set([...all.filter((each) => outerValues.has(each.value)), ...widelyRead(box, all)]);
  for (const each of overlong(all.filter((kept) => !cut.has(kept)))) cut.add(each);
  const stubs = new Map<Box, Wire[]>();
  for (const each of all) if (each.to && cut.has(each)) append(stubs, each.to, each);
  return { wires: all.filter((each) => !cut.has(each)), stubs };
}
