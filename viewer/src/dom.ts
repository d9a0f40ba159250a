// Text enters the document only through these, as text nodes and attribute values. Nothing parses markup.

export type Child = Node | string | false | undefined | Child[];
type Attributes = Record<string, string | number | undefined>;

function fill<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, String(value));
  }
  const add = (child: Child): void => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child) element.append(child);
  };
  add(children);
  return element;
}

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg<Tag extends keyof SVGElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): SVGElementTagNameMap[Tag] {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(attributes: Attributes, onClick: () => void, ...children: Child[]): HTMLButtonElement {
  const element = html("button", { type: "button", ...attributes }, children);
  element.addEventListener("click", onClick);
  return element;
}

export function appendContent(element: Element, ...children: Child[]): void {
  fill(element, {}, children);
}

export function replaceContent(element: Element, ...children: Child[]): void {
  element.replaceChildren();
  fill(element, {}, children);
}

export function byId<E extends Element>(id: string, type: new () => E): E {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new TypeError(`the page has no #${id}`);
  return element;
}

/** A list of labelled values, without those that are empty. */
export function factList(facts: [label: string, value: Child][]): HTMLElement {
  const filled = facts.filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value));
  return html(
    "dl",
    {},
    filled.map(([label, value]) => [html("dt", {}, label), html("dd", {}, value)]),
  );
}
