// Marks the selection, what it reads, and the results of a search in a drawing.

import type { Drawing } from "./drawing";
import type { Box, Model, Target } from "./model";
import type { Paint } from "./paint";

export class Highlighter {
  private marked: [Element, string][] = [];

  constructor(
    private readonly model: Model,
    private readonly canvas: SVGSVGElement,
  ) {}

  update(drawing: Drawing, paint: Paint | undefined, selection: Target | undefined, found: Target[]): void {
    for (const [element, name] of this.marked) element.classList.remove(name);
    this.marked = [];
    const elementFor = (box: Box | undefined) => {
      const shown = drawing.shownFor(box);
      return shown && drawing.boxes.get(shown)?.element;
    };
    for (const { box } of found) this.add(elementFor(box), "found");

    const { box, node, isFar } = selection ?? {};
    const isWhole = box !== undefined && box.node === node && !isFar;
    if (isWhole) this.add(elementFor(box), "selected");
    if (isFar) this.add(elementFor(box), "producer");
    for (const part of drawing.parts.get(node ?? -1) ?? []) this.add(part, "selected");
    for (const member of paint?.marksOf(node)[0]?.region?.nodes ?? [])
      this.add(elementFor(this.model.boxOf(member)), "related");
    const incoming = isWhole && drawing.boxes.has(box) ? box.incoming : [];
    for (const { from, kind } of incoming)
      if (kind !== "former" || box?.isRemoved) this.add(elementFor(from), "producer");
    const own = new Set(isWhole ? [...box.incoming, ...box.outgoing] : []);
    for (const { element, links } of drawing.lines) {
      const touches = links.some((link) => own.has(link) || link.value === node || link.via.some((id) => id === node));
      if (touches) this.add(element, "related");
    }

    document.getElementById("current")?.removeAttribute("id");
    elementFor(box)?.setAttribute("id", "current");
    this.canvas.setAttribute("aria-activedescendant", box ? "current" : "");
  }

  private add(element: Element | undefined, name: string): void {
    if (!element || element.classList.contains(name)) return;
    element.classList.add(name);
    this.marked.push([element, name]);
  }
}
