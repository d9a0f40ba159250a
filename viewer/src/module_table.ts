// A table of the module calls, with a column for each overlay that has amounts.

import { largest } from "./collections";
import { button, html, replaceContent } from "./dom";
import type { Child } from "./dom";
import { grouped } from "./format";
import type { Links } from "./links";
import type { Box } from "./model";
import type { Paint } from "./paint";
import type { Viewer } from "./viewer";

const ROWS_AT_A_TIME = 100;

interface Column {
  title: string;
  cell: (box: Box) => Child;
  /** Numbers sort from the largest down at first, and text from A. */
  key: (box: Box) => number | string;
  isNumber: boolean;
  paint?: Paint;
}

const collator = new Intl.Collator("en", { numeric: true });

export class ModuleTable {
  readonly element = html("div", { id: "modules" });
  private readonly modules: Box[];
  private readonly columns: Column[];
  private sortedBy: Column | undefined;
  private isReversed = false;
  private shown = ROWS_AT_A_TIME;

  constructor(viewer: Viewer, links: Links) {
    this.modules = viewer.model.boxes.filter((box) => box.group?.kind === "module" && !box.isRemoved);
    const name = (box: Box) => links.nameOf(box) ?? "";
    const source = (box: Box) => box.group?.source ?? "";
    const link = (box: Box) =>
      button({ class: "link", title: name(box) }, () => viewer.jumpTo({ box, node: box.node }), name(box));
    this.columns = [
      { title: "Module", cell: link, key: name, isNumber: false },
      { title: "Class", cell: source, key: source, isNumber: false },
      { title: "Ops", cell: (box) => grouped(box.calls), key: (box) => box.calls, isNumber: true },
      ...viewer.paints.flatMap((paint) => this.amountColumn(paint)),
    ];
  }

  /** Sorts by the overlay's amounts, if it has any. */
  follow(paint: Paint | undefined): void {
    const column = this.columns.find((each) => paint && each.paint === paint);
    if (column) [this.sortedBy, this.isReversed] = [column, false];
    this.render();
  }

  private amountColumn(paint: Paint): Column[] {
    const { heat } = paint;
    if (!heat) return [];
    const most = largest(this.modules.map((box) => heat.ofBox(box).value));
    const cell = (box: Box) => {
      const amount = heat.ofBox(box);
      const bar = html("i", { style: `width: ${most && (100 * amount.value) / most}%` });
      return [heat.text(amount), html("span", { class: "meter heated" }, bar)];
    };
    // What is wholly unknown may be the largest.
    const key = (box: Box) => heat.ofBox(box).value || (heat.ofBox(box).isPartial ? Number.MAX_VALUE : 0);
    return [{ title: paint.data.title, cell, key, isNumber: true, paint }];
  }

  private sorted(): Box[] {
    const { sortedBy, isReversed } = this;
    if (!sortedBy) return this.modules;
    const keyed = this.modules.map((box) => ({ box, key: sortedBy.key(box) }));
    const compare = (a: number | string, b: number | string) =>
      typeof a === "number" ? Number(b) - a : collator.compare(a, String(b));
    return keyed.sort((a, b) => (isReversed ? -1 : 1) * compare(a.key, b.key)).map(({ box }) => box);
  }

  private header(column: Column): Child {
    const sort = () => {
      this.isReversed = this.sortedBy === column && !this.isReversed;
      this.sortedBy = column;
      this.render();
      this.element.scrollTop = 0;
    };
    const order = column.isNumber === this.isReversed ? "ascending" : "descending";
    return html(
      "th",
      { class: column.isNumber ? "number" : "", "aria-sort": this.sortedBy === column ? order : undefined },
      button({}, sort, column.title),
    );
  }

  private render(): void {
    if (this.modules.length === 0)
      return replaceContent(this.element, html("p", { class: "dim" }, "The graph records no modules"));
    const row = (box: Box) =>
      html(
        "tr",
        {},
        this.columns.map(({ cell, isNumber }) => html("td", { class: isNumber ? "number" : "" }, cell(box))),
      );
    const more = () => {
      this.shown *= 4;
      this.render();
    };
    const left = this.modules.length - this.shown;
    replaceContent(
      this.element,
      html(
        "table",
        {},
        html(
          "thead",
          {},
          html(
            "tr",
            {},
            this.columns.map((column) => this.header(column)),
          ),
        ),
        html("tbody", {}, this.sorted().slice(0, this.shown).map(row)),
      ),
      left > 0 && button({ class: "link more" }, more, `${grouped(left)} more`),
    );
  }
}
