// The address of a selection: `#node=relu_1`, `#module=layer1.0&overlay=split`.

import { entry } from "./collections";
import type { Box, Target } from "./model";
import type { Viewer } from "./viewer";

export class Links {
  /** A module called again is `path@2`. Other groups go by their label. */
  private readonly names = new Map<Box, [key: string, name: string]>();

  constructor(private readonly viewer: Viewer) {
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
    this.follow();
    window.addEventListener("hashchange", () => {
      this.follow();
    });
    if (!hasAddress()) return;
    this.viewer.subscribe(() => {
      // Browsers refuse a page that does this too often, as a held arrow key would.
      try {
        if (location.href !== this.address()) history.replaceState(null, "", this.address());
      } catch (error) {
        if (!(error instanceof DOMException)) throw error;
      }
    });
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

  private follow(): void {
    const query = new URLSearchParams(location.hash.slice(1));
    const { paints } = this.viewer;
    const overlay = query.get("overlay");
    const paint = overlay === "none" ? undefined : (paints.find(({ data }) => data.id === overlay) ?? paints[0]);
    if (paint !== this.viewer.paint) this.viewer.setPaint(paint);
    const target = this.targetOf(query);
    if (target) this.viewer.jumpTo(target);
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
