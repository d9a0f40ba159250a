// The address of a selection: `#node=relu_1`, `#module=layer1.0&overlay=split`. Each jump is an entry
// of the browser's history.

import { entry } from "./collections";
import { shortened } from "./format";
import type { Box, Target } from "./model";
import type { Snapshot, Viewer } from "./viewer";

export class Links {
  /** A module called again is `path@2`. Other groups go by their label. */
  private readonly names = new Map<Box, [key: string, name: string]>();
  /** How each entry of the history was left, by the number that is its state. */
  private readonly snapshots = new Map<unknown, Snapshot>();
  private entry = Math.random();

  /** `notify` is told what an address asks for in vain. */
  constructor(
    private readonly viewer: Viewer,
    private readonly notify: (text: string) => void,
  ) {
    const uses = new Map<string, { count: number }>();
    for (const box of viewer.model.boxes) {
      if (!box.group || !box.parent) continue;
      const [key, name] = box.group.kind === "module" ? ["module", box.group.path ?? ""] : ["group", box.group.label];
      const count = ++entry(uses, `${key}=${name}`, () => ({ count: 0 })).count;
      this.names.set(box, [key, count > 1 ? `${name}@${count}` : name]);
    }
  }

  /** Follows the page's address now, and keeps the two in step from then on. */
  connect(): void {
    const missing = this.follow();
    if (hasAddress()) this.connectHistory();
    this.notify(missing);
  }

  /** What a link calls a module or another group. */
  nameOf(box: Box): string | undefined {
    return this.names.get(box)?.[1];
  }

  address(): string {
    const { selection, paint, paints, model } = this.viewer;
    const query = new URLSearchParams();
    const group = selection?.box && this.names.get(selection.box);
    if (selection?.node !== undefined) query.set("node", model.qualifiedName(selection.node));
    else if (group) query.set(...group);
    if (paint !== paints[0]) query.set("overlay", paint?.data.id ?? "none");
    return [location.href.replace(/#.*/, ""), query.toString()].filter(Boolean).join("#");
  }

  private connectHistory(): void {
    const { viewer } = this;
    const leave = (next: number) => {
      this.snapshots.set(this.entry, viewer.snapshot());
      this.entry = next;
    };
    viewer.subscribe(() => {
      if (location.href !== this.address() || history.state !== this.entry) this.record("replaceState");
    });
    viewer.onJump(() => {
      leave(Math.random());
      this.record("pushState");
    });
    // An address that the user edits comes here too, and has no snapshot.
    window.addEventListener("popstate", ({ state }) => {
      leave(typeof state === "number" ? state : Math.random());
      const snapshot = this.snapshots.get(state);
      if (snapshot) viewer.restore(snapshot);
      else this.notify(this.follow());
    });
  }

  private record(method: "pushState" | "replaceState"): void {
    // Browsers refuse a page that does this too often, as a held key would.
    try {
      history[method](this.entry, "", this.address());
    } catch (error) {
      if (!(error instanceof DOMException)) throw error;
    }
  }

  /** Returns a sentence on what the address names and the page lacks, or else nothing. */
  private follow(): string {
    const query = new URLSearchParams(location.hash.slice(1));
    const { paints } = this.viewer;
    const overlay = query.get("overlay");
    const named = paints.find(({ data }) => data.id === overlay);
    const paint = overlay === "none" ? undefined : (named ?? paints[0]);
    if (paint !== this.viewer.paint) this.viewer.setPaint(paint);
    const target = this.targetOf(query);
    if (target) this.viewer.reveal(target);
    else this.viewer.select(undefined);
    const keys = [...(target ? [] : ["node", "module", "group"]), ...(named || overlay === "none" ? [] : ["overlay"])];
    const missing = keys
      .filter((key) => query.has(key))
      .map((key) => `no ${key} “${shortened(query.get(key) ?? "", 60)}”`);
    return missing.length > 0 ? `This page has ${missing.join(" and ")}` : "";
  }

  private targetOf(query: URLSearchParams): Target | undefined {
    const { model } = this.viewer;
    const wanted = query.get("node");
    const node = wanted === null ? -1 : model.data.nodes.findIndex((_, id) => model.qualifiedName(id) === wanted);
    if (node >= 0) return model.target(node);
    const box = [...this.names].find(([, [key, name]]) => query.get(key) === name)?.[0];
    return box && { box, node: box.node };
  }
}

/** A page inside a notebook has none. */
export function hasAddress(): boolean {
  return ["file:", "http:", "https:"].includes(location.protocol);
}
