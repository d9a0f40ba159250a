// The overlay's totals and colours. Each line leads to the nodes that it counts.

import type { CategoryData, NodeId } from "./data";
import { button, factList, html } from "./dom";
import type { Child } from "./dom";
import type { Finder } from "./finder";
import { grouped } from "./format";
import type { Model } from "./model";
import type { Paint } from "./paint";

const MOST_FINDINGS = 5;

/** The nodes that a category counts: its own, and the first of each of its regions. */
export function countedNodes(paint: Paint, category: CategoryData): NodeId[] {
  const counted = paint.regionsOf(category).filter((region) => region.continues === undefined);
  return [...counted.flatMap((region) => region.nodes.slice(0, 1)), ...category.nodes];
}

export function legend(model: Model, paint: Paint, finder: Finder): Child {
  const { title, summary, categories, findings, findingsTitle, notes } = paint.data;
  const line = (swatch: Child, label: string, nodes: NodeId[], note?: string) => {
    const tour = () => {
      finder.tour(
        label,
        nodes.map((node) => model.target(node)),
      );
    };
    return button(
      { class: "entry", disabled: nodes.length === 0 ? "" : undefined },
      tour,
      swatch,
      html("span", { class: "label" }, label, note && html("small", {}, note)),
      html("span", { class: "count" }, grouped(nodes.length)),
    );
  };
  const swatch = (category: CategoryData) =>
    html("i", { class: `swatch ${category.tone === "by_region" ? "varied" : paint.toneOf(category)}` });
  const lines = findings.map(({ label, nodes, note }) => line(undefined, label, nodes, note));
  const rest = lines.splice(MOST_FINDINGS);
  return html("details", { open: "" }, [
    html("summary", {}, html("h2", {}, title)),
    factList(summary),
    html(
      "div",
      { class: "entries" },
      categories.map((category) => line(swatch(category), category.label, countedNodes(paint, category))),
    ),
    lines.length > 0 && [html("h3", {}, findingsTitle), html("div", { class: "entries findings" }, lines)],
    rest.length > 0 &&
      html("details", { class: "entries findings" }, html("summary", {}, `${grouped(rest.length)} more`), rest),
    notes.map((note) => html("p", { class: "remark" }, note)),
  ]);
}
