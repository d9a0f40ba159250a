// The search field and its list of results, which the legend also fills.

import { clamp } from "./collections";
import type { NodeId } from "./data";
import { byId, html, replaceContent } from "./dom";
import { counted, grouped } from "./format";
import type { Target } from "./model";
import { hitOf, Search } from "./search";
import type { Viewer } from "./viewer";

/** The list holds one page of rows at a time. */
const PAGE = 100;

export class Finder {
  private readonly field = byId("search", HTMLInputElement);
  private readonly popup = byId("results", HTMLElement);
  private readonly list = byId("hits", HTMLElement);
  private readonly counter = byId("hit-count", HTMLElement);
  private readonly search: Search;
  private targets: Target[] = [];
  private position = 0;
  private hasJumped = false;

  constructor(private readonly viewer: Viewer) {
    this.search = new Search(viewer.model, viewer.paints);
    this.field.addEventListener("input", () => {
      this.offer(this.search.find(this.field.value));
    });
    this.field.addEventListener("focus", () => {
      this.showList();
    });
    this.field.addEventListener("blur", () => {
      this.hideList();
    });
    this.field.addEventListener("keydown", (event) => {
      if (this.handleKey(event)) event.preventDefault();
    });
    // Keeps the focus in the field, so that the list is still there for the click.
    this.popup.addEventListener("mousedown", (event) => {
      event.preventDefault();
    });
    byId("previous-hit", HTMLElement).addEventListener("click", () => {
      this.step(-1);
    });
    byId("next-hit", HTMLElement).addEventListener("click", () => {
      this.step(1);
    });
  }

  focus(): void {
    this.field.focus();
    this.field.select();
  }

  /** Takes these as the results, and goes to the first. If they are the results already, it goes to the next. */
  tour(label: string, nodes: NodeId[]): void {
    const isCurrent =
      nodes.length === this.targets.length && this.targets.every(({ node }, index) => node === nodes[index]);
    if (!isCurrent || this.field.value !== label) {
      this.field.value = label;
      this.offer(nodes.map((node) => this.viewer.model.target(node)));
    }
    this.step(1);
  }

  /** Goes to the next or the previous result. The first step goes to the one that the list points at. */
  step(direction: 1 | -1): void {
    const count = this.targets.length;
    if (count > 0) this.jump(this.hasJumped ? (this.position + direction + count) % count : this.position);
  }

  clear(): void {
    this.field.value = "";
    this.offer([]);
  }

  private offer(targets: Target[]): void {
    this.targets = targets;
    this.position = 0;
    this.hasJumped = false;
    this.viewer.setFound(targets);
    this.showCount();
    if (document.activeElement === this.field) this.showList();
  }

  private jump(position: number): void {
    const target = this.targets[position];
    if (!target) return;
    this.position = position;
    this.hasJumped = true;
    this.hideList();
    this.showCount();
    // The keys are for the drawing from here on.
    if (document.activeElement === this.field) byId("canvas", SVGSVGElement).focus();
    this.viewer.jumpTo(target);
  }

  private handleKey({ key, shiftKey }: KeyboardEvent): boolean {
    if (key === "Enter") {
      this.step(shiftKey ? -1 : 1);
    } else if (key === "ArrowDown" || key === "ArrowUp") {
      this.position = clamp(this.position + (key === "ArrowDown" ? 1 : -1), 0, Math.max(this.targets.length - 1, 0));
      this.hasJumped = false;
      this.showList();
    } else if (key === "Escape") {
      if (!this.hasJumped) this.clear();
      byId("canvas", SVGSVGElement).focus();
    } else {
      return false;
    }
    return true;
  }

  private showCount(): void {
    const count = this.targets.length;
    this.counter.textContent = this.hasJumped ? `${grouped(this.position + 1)} of ${grouped(count)}` : grouped(count);
    byId("stepper", HTMLElement).hidden = this.field.value.trim() === "";
  }

  private hideList(): void {
    this.popup.hidden = true;
    this.field.setAttribute("aria-expanded", "false");
  }

  private showList(): void {
    if (this.field.value.trim() === "") return this.hideList();
    const first = this.position - (this.position % PAGE);
    const rows = this.targets.slice(first, first + PAGE).map((target, offset) => {
      const { title, detail } = hitOf(this.viewer.model, target);
      const isCurrent = first + offset === this.position;
      const attributes = {
        role: "option",
        "aria-selected": String(isCurrent),
        id: isCurrent ? "current-hit" : undefined,
      };
      const row = html("li", attributes, html("b", {}, title), html("span", {}, detail));
      row.addEventListener("click", () => {
        this.jump(first + offset);
      });
      return row;
    });
    const more = this.targets.length - first - rows.length;
    const remark = rows.length === 0 ? "Nothing found" : more > 0 && `and ${counted(more, "other")}`;
    replaceContent(this.list, rows, remark && html("li", { class: "remark", role: "none" }, remark));
    this.popup.hidden = false;
    this.field.setAttribute("aria-expanded", "true");
    const current = rows[this.position - first];
    if (current)
      this.popup.scrollTop = clamp(
        this.popup.scrollTop,
        current.offsetTop + current.offsetHeight - this.popup.clientHeight,
        current.offsetTop,
      );
  }
}
