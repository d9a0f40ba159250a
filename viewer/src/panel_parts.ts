// What the legend and the details are made of.

import type { Frame } from "./data";
import { button, html } from "./dom";
import type { Child } from "./dom";
import { grouped, shortened } from "./format";
import type { Box } from "./model";
import type { Viewer } from "./viewer";

const FIRST_ROWS = 6;
const LONGEST_NAME = 80;
const LONGEST_CRUMB = 28;

export function section(title: string, content: Child): Child {
  return !(Array.isArray(content) && content.length === 0) && content && [html("h3", {}, title), content];
}

export function card(tone: string, title: string, content?: Child): HTMLElement {
  return html("div", { class: `card ${tone}` }, html("h4", {}, title), content);
}

/** The first few rows, and the rest on request. */
export function abridged<T>(items: T[], row: (item: T) => Child, first = FIRST_ROWS): Child[] {
  if (items.length <= first + 1) return items.map(row);
  const rest = html("details", {}, html("summary", {}, `${grouped(items.length - first)} more`));
  const fill = () => {
    rest.append(html("div", {}, items.slice(first).map(row)));
  };
  rest.addEventListener("toggle", fill, { once: true });
  return [items.slice(0, first).map(row), rest];
}

/** A name that may wrap after its dots. A long one is shortened, and whole in its tooltip. */
export function nameView(name: string | undefined, most = LONGEST_NAME): Child {
  if (!name) return undefined;
  const shown = shortened(name, most);
  const pieces = shown.split(/(?<=\.)/).map((part) => [part, html("wbr")]);
  return shown === name ? pieces : html("span", { title: name }, pieces);
}

export function dim(text: string): Child {
  return text !== "" && html("span", { class: "dim" }, text);
}

/** A line that leads to the nodes that it counts. A bar takes the place of the count. */
export function countLine(
  onClick: () => void,
  {
    label,
    note,
    count,
    swatch,
    bar,
  }: { label: string; count: number; note?: string | undefined; swatch?: string | undefined; bar?: number | undefined },
): Child {
  return button(
    { class: "entry", disabled: count === 0 ? "" : undefined },
    onClick,
    swatch && html("i", { class: `swatch ${swatch}` }),
    html(
      "span",
      { class: "label" },
      nameView(label, 2 * LONGEST_NAME),
      note && [" ", html("small", {}, nameView(note))],
    ),
    bar === undefined
      ? html("span", { class: "count" }, grouped(count))
      : html("span", { class: `meter ${swatch ?? ""}` }, html("i", { style: `width: ${100 * bar}%` })),
  );
}

export function frameView({ file, line, function: name, code }: Frame): HTMLElement {
  const shown = file.split(/[/\\]/).slice(-2).join("/");
  return html(
    "div",
    { class: "frame" },
    html("div", { title: file }, `${shortened(shown, LONGEST_NAME)}:${line}`, name && dim(` in ${name}`)),
    code && html("code", {}, code),
  );
}

export function crumb(viewer: Viewer, box: Box): HTMLElement {
  const label = box.group?.label ?? "";
  return button(
    { class: "link", title: label },
    () => viewer.jumpTo({ box, node: box.node }),
    shortened(label, LONGEST_CRUMB),
  );
}
