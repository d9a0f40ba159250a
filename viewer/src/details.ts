// The panel that describes the selection.

import { append, at } from "./collections";
import type { Frame, GroupData, NodeId, RegionData } from "./data";
import { button, factList, html } from "./dom";
import type { Child } from "./dom";
import { kindText } from "./faces";
import type { Finder } from "./finder";
import { counted, grouped, totalSize, typeText } from "./format";
import type { Box, Model } from "./model";
import type { Mark, Paint } from "./paint";
import type { Viewer } from "./viewer";

const FIRST_ROWS = 6;

function section(title: string, content: Child): Child {
  return !(Array.isArray(content) && content.length === 0) && content && [html("h3", {}, title), content];
}

function card(tone: string, title: string, content?: Child): HTMLElement {
  return html("div", { class: `card ${tone}` }, html("h4", {}, title), content);
}

/** The first few rows, and the rest on request. */
function abridged<T>(items: T[], row: (item: T) => Child): Child[] {
  if (items.length <= FIRST_ROWS + 1) return items.map(row);
  const rest = html("details", {}, html("summary", {}, `${grouped(items.length - FIRST_ROWS)} more`));
  const fill = () => {
    rest.append(html("div", {}, items.slice(FIRST_ROWS).map(row)));
  };
  rest.addEventListener("toggle", fill, { once: true });
  return [items.slice(0, FIRST_ROWS).map(row), rest];
}

/** Lets a long name wrap after its dots. */
function breakable(name: string | undefined): Child {
  return name?.split(/(?<=\.)/).map((part) => [part, html("wbr")]);
}

function frameView({ file, line, function: name, code }: Frame, isShort: boolean): HTMLElement {
  const shown = isShort ? file.split(/[/\\]/).slice(-2).join("/") : file;
  return html(
    "div",
    { class: "frame" },
    html("div", { title: file }, `${shown}:${line}`, name && html("span", { class: "dim" }, ` in ${name}`)),
    code && html("code", {}, code),
  );
}

export function crumb(viewer: Viewer, box: Box): HTMLElement {
  return button({ class: "link" }, () => viewer.jumpTo({ box, node: box.node }), box.group?.label);
}

export class Details {
  private readonly model: Model;

  constructor(
    private readonly viewer: Viewer,
    private readonly finder: Finder,
    /** What stands beside the heading. */
    private readonly tools: Child,
  ) {
    this.model = viewer.model;
  }

  content(): Child {
    const { box, node } = this.viewer.selection ?? {};
    if (node !== undefined) return this.ofNode(node, box);
    return box?.group ? this.ofGroup(box, box.group) : this.ofGraph();
  }

  private ofGraph(): Child {
    const { root, data } = this.model;
    const ends = (role: string) =>
      data.nodes.flatMap((_, id) => {
        const traits = this.model.traits(id);
        return traits.role === role && !traits.graph ? id : [];
      });
    return [
      html("h2", {}, "Graph"),
      factList(data.facts),
      section("Inputs", this.nodeRows(ends("input"))),
      section("Outputs", this.nodeRows(ends("output").flatMap((id) => this.model.node(id).inputs ?? []))),
      section("Operators", this.operatorCounts(root)),
    ];
  }

  private ofGroup(box: Box, group: GroupData): Child {
    const distinct = (readings: { value: NodeId }[]) => [...new Set(readings.map(({ value }) => value))];
    const params = distinct(box.contents().flatMap((inner) => inner.params));
    const stored = new Set(params.flatMap((param) => this.model.node(param).stored ?? [param]));
    const sizes = [...stored].map((id) => this.model.traits(id).bytes);
    return [
      this.heading(box.parent, group.label, kindText(group)),
      this.groupActions(box),
      factList([
        ["Module", group.kind === "module" && breakable(group.path)],
        ["Class", breakable(group.class)],
        ["Repeats", group.repeats !== undefined && grouped(group.repeats)],
        ["Holds", counted(box.calls, "operator")],
        ["State", params.length > 0 && `${counted(stored.size, "tensor")}, ${totalSize(sizes)}`],
      ]),
      this.viewer.paint && this.holdings(box, this.viewer.paint),
      section("Inputs", this.nodeRows(distinct(box.incoming))),
      section("Outputs", this.nodeRows(distinct(box.outgoing))),
      section("Params", this.nodeRows(params)),
      section("Operators", this.operatorCounts(box)),
    ];
  }

  private ofNode(id: NodeId, box: Box | undefined): Child {
    const { name, state, inputs = [] } = this.model.node(id);
    const traits = this.model.traits(id);
    const isOwn = box?.node === id;
    const module = isOwn || traits.role === "getitem" ? this.model.moduleOf(box) : undefined;
    const argument = (pieces: (string | number)[]) => {
      const [only] = pieces;
      if (pieces.length === 1 && typeof only === "number") return this.nodeRow(at(inputs, only));
      return pieces.map((piece) => (typeof piece === "number" ? this.nodeLink(at(inputs, piece)) : piece));
    };
    const { paint, paints } = this.viewer;
    return [
      this.heading(box?.parent, name, traits.target ?? traits.label),
      isOwn && box.opens && this.groupActions(box),
      factList([
        [
          "Result",
          [typeText(traits), traits.shape && html("span", { class: "dim" }, ` ${totalSize([traits.bytes])}`)].filter(
            Boolean,
          ),
        ],
        ["State", breakable(state)],
        ["Module", module && [breakable(module.path), html("span", { class: "dim" }, ` ${module.source ?? ""}`)]],
        ["Source", breakable(traits.callable ?? traits.family)],
        ["Graph", traits.graph],
        ["Custom", traits.custom],
      ]),
      !box && html("p", { class: "remark" }, "Nothing reads it, so it is not drawn."),
      paint && this.reasonCard(id, paint),
      section("Source line", traits.role !== "state" && this.sourceLine(id)),
      section(
        "Arguments",
        traits.arguments.length > 0 && factList(traits.arguments.map(([key, pieces]) => [key, argument(pieces)])),
      ),
      paint && this.markCards(id, paint),
      section("Read by", this.nodeRows(this.model.users(id))),
      paints.map((other) => other !== paint && [this.reasonCard(id, other), this.markCards(id, other)]),
    ];
  }

  private heading(holder: Box | undefined, title: string, kind: string): Child {
    const crumbs = (holder?.lineage().reverse().slice(1) ?? []).map((box) => crumb(this.viewer, box));
    return [
      crumbs.length > 0 && html("nav", { class: "crumbs", "aria-label": "Enclosing groups" }, crumbs),
      html("div", { class: "heading" }, html("h2", {}, title), this.tools),
      html("p", { class: "kind" }, kind),
    ];
  }

  private groupActions(box: Box): Child {
    const { viewer } = this;
    return html(
      "div",
      { class: "actions" },
      button({}, viewer.toggle.bind(viewer, box), viewer.isOpen(box) ? "Collapse" : "Expand"),
      button({}, viewer.openAll.bind(viewer, box), "Expand all inside"),
    );
  }

  private reasonCard(id: NodeId, paint: Paint): Child {
    const reason = paint.reasonOf(id);
    const tone = paint.marksOf(id)[0]?.tone ?? "tone-none";
    return reason !== undefined && card(tone, paint.data.question, html("p", { class: "reason" }, reason));
  }

  private markCards(id: NodeId, paint: Paint): Child {
    return paint.marksOf(id).map((mark) => {
      if (mark.region) return this.regionCard(mark, mark.region);
      return paint.reasonOf(id) === undefined && card(mark.tone, `${paint.data.title}: ${mark.category.label}`);
    });
  }

  private regionCard({ tone }: Mark, region: RegionData): Child {
    const members = this.tourLink(region.tag, region.nodes, counted(region.nodes.length, "node"));
    return card(
      tone,
      region.title,
      factList([
        ["Holds", members],
        ...region.facts,
        ["Inputs", this.nodeRows(region.inputs)],
        ["Outputs", this.nodeRows(region.outputs)],
        ["Params", this.nodeRows(region.params)],
        ...region.roles.map(({ label, nodes }): [string, Child] => [label, this.nodeRows(nodes)]),
      ]),
    );
  }

  /** What the overlay marks within a group. */
  private holdings(box: Box, paint: Paint): Child {
    const { members } = paint.holdings(box);
    const [only, second] = members.keys();
    if (only?.region && !second) return this.regionCard(only, only.region);
    const rows: [label: string, nodes: NodeId[], tone: string][] = [];
    const isAlert = (mark: Mark) => Number(mark.category.tone === "alert");
    for (const [mark, nodes] of [...members].sort(([a], [b]) => isAlert(b) - isAlert(a))) {
      const byLabel = new Map<string, NodeId[]>();
      if (mark.region) byLabel.set(mark.region.title, nodes);
      else for (const node of nodes) append(byLabel, paint.reasonOf(node) ?? mark.category.label, node);
      for (const [label, same] of byLabel) rows.push([label, same, mark.tone]);
    }
    return section(
      `${paint.data.title}, in nodes`,
      abridged(rows, ([label, nodes, tone]) => this.countRow(label, nodes, html("i", { class: `swatch ${tone}` }))),
    );
  }

  private sourceLine(id: NodeId): Child {
    const { trace: index, role } = this.model.traits(id);
    if (index === undefined)
      return !["input", "output", "graph"].includes(role) && html("p", { class: "dim" }, "No stack recorded");
    const { frames, traces } = this.model.data;
    const trace = at(traces, index);
    return [
      trace.site === undefined
        ? html("p", { class: "dim" }, trace.frames.length > 0 ? "Framework frames only" : "No stack recorded")
        : frameView(at(frames, trace.site), true),
      trace.frames.length > 0 &&
        html(
          "details",
          {},
          html("summary", {}, `Whole stack, ${counted(trace.frames.length, "frame")}`),
          trace.frames.map((frame) => frameView(at(frames, frame), false)),
        ),
    ];
  }

  private operatorCounts(box: Box): Child {
    const byTarget = new Map<string, NodeId[]>();
    for (const { node, calls } of box.contents()) {
      if (node !== undefined && calls > 0) append(byTarget, this.model.traits(node).target ?? "", node);
    }
    const sorted = [...byTarget].sort(([, a], [, b]) => b.length - a.length);
    return abridged(sorted, ([target, nodes]) => this.countRow(target, nodes));
  }

  private tour(label: string, nodes: NodeId[]): () => void {
    return () => {
      this.finder.tour(
        label,
        nodes.map((node) => this.model.target(node)),
      );
    };
  }

  private tourLink(label: string, nodes: NodeId[], text: string): Child {
    return button({ class: "link" }, this.tour(label, nodes), text);
  }

  private countRow(label: string, nodes: NodeId[], swatch?: Child): Child {
    const cells = [html("span", { class: "label" }, label), html("span", { class: "count" }, grouped(nodes.length))];
    return button({ class: "entry" }, this.tour(label, nodes), swatch, cells);
  }

  private nodeLink(id: NodeId): Child {
    const { name, state = name } = this.model.node(id);
    return button({ class: "link" }, this.viewer.jumpToNode.bind(this.viewer, id), breakable(state));
  }

  private nodeRow(id: NodeId): Child {
    return html(
      "div",
      { class: "value" },
      this.nodeLink(id),
      html("span", { class: "dim" }, typeText(this.model.traits(id))),
    );
  }

  private nodeRows(nodes: NodeId[]): Child[] {
    return abridged(nodes, (id) => this.nodeRow(id));
  }
}
