// The overlay's totals and colours. Each line leads to the nodes that it counts.

import type { CategoryData, NodeList } from "./data";
import { factList, html } from "./dom";
import type { Child } from "./dom";
import type { Finder } from "./finder";
import type { Paint } from "./paint";
import { abridged, countLine, nameView, section } from "./panel_parts";

const MOST_CATEGORIES = 16;
const MOST_FINDINGS = 5;
const LONGEST_RULE = 400;

function heatScale(): Child {
  return html("p", { class: "scale dim" }, "none", html("i", { class: "heated" }), "most of any box shown");
}

/** The colours come first, since a small window may show little else. */
export function legend(paint: Paint, finder: Finder): Child {
  const { title, summary, asked, categories, findings, findingsTitle, notes } = paint.data;
  const { heat } = paint;
  const findingLine = ({ label, nodes, note, amount }: NodeList) => {
    const size = amount === undefined ? undefined : heat?.text({ value: amount, isPartial: false });
    return countLine(() => finder.tour(label, nodes), { label, note: note ?? size, count: nodes.length });
  };
  const categoryLine = (category: CategoryData) => {
    const { label, note, bar, tone } = category;
    const nodes = paint.countedNodes(category);
    const swatch = tone === "by_region" ? "varied" : paint.toneOf(category);
    return countLine(() => finder.tour(label, nodes), { label, note, bar, swatch, count: nodes.length });
  };
  const rule = ([label, text]: [string, string]) => factList([[label, nameView(text, LONGEST_RULE)]]);
  return html("details", { open: "" }, [
    html("summary", {}, html("h2", {}, title)),
    heat && heatScale(),
    html("div", { class: "entries" }, abridged(categories, categoryLine, MOST_CATEGORIES)),
    factList([["Total", heat && (heat.text(heat.total) || "none")], ...summary]),
    html("div", { class: "asked" }, abridged(asked, rule, MOST_FINDINGS)),
    notes.map((note) => html("p", { class: "remark" }, note)),
    section(
      findingsTitle,
      findings.length > 0 && html("div", { class: "entries findings" }, abridged(findings, findingLine, MOST_FINDINGS)),
    ),
  ]);
}
