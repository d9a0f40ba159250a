// The panel that describes the selection.

import { append, at } from "./collections";
import type { Frame, GroupData, NodeId, RegionData } from "./data";
import { button, factList, html } from "./dom";
import type { Child } from "./dom";
import { kindText } from "./faces";
import type { Finder } from "./finder";
import { byteSize, counted, grouped, typeText } from "./format";
import type { Box, Model } from "./model";
import type { Mark, Paint } from "./paint";
import type { Viewer } from "./viewer";

const FIRST_ROWS = 6;

function section(title: string, content: Child): Child {
  return !(Array.isArray(content) && content.length === 0) && content && [html("h3", {}, title), content];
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

function frameView({ file, line, function: name, code }: Frame, isShort: boolean): HTMLElement {
  const shown = isShort ? file.split(/[/\\]/).slice(-2).join("/") : file;
  return html(
    "div",
    { class: "frame" },
    html("div", { title: file }, `${shown}:${line}`, name && html("span", { class: "dim" }, ` in ${name}`)),
    code && html("code", {}, code),
  );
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
    const bytes = params.reduce((sum, param) => sum + (this.model.traits(param).bytes ?? 0), 0);
    return [
      this.heading(box.parent, group.label, kindText(group)),
      this.groupActions(box),
      factList([
        ["Module", group.kind === "module" && group.path],
        ["Class", group.class],
        ["Repeats", group.repeats !== undefined && grouped(group.repeats)],
        ["Holds", counted(box.calls, "operator")],
        ["State", params.length > 0 && `${counted(params.length, "tensor")}, ${byteSize(bytes)}`],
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
          [
            typeText(traits),
            traits.bytes !== undefined && html("span", { class: "dim" }, ` ${byteSize(traits.bytes)}`),
          ].filter(Boolean),
        ],
        ["State", state],
        ["Module", module && [module.path, html("span", { class: "dim" }, ` ${module.source ?? ""}`)]],
        ["Source", traits.callable ?? traits.family],
        ["Graph", traits.graph],
        ["Custom", traits.custom],
      ]),
      !box && html("p", { class: "remark" }, "Nothing reads it, so it is not drawn."),
      paint && this.verdict(id, paint),
      section("Source line", traits.role !== "state" && this.sourceLine(id)),
      section(
        "Arguments",
        traits.arguments.length > 0 && factList(traits.arguments.map(([key, pieces]) => [key, argument(pieces)])),
      ),
      section("Read by", this.nodeRows(this.model.users(id))),
      paints.filter((other) => other !== paint).map((other) => this.verdict(id, other)),
    ];
  }

  private heading(holder: Box | undefined, title: string, kind: string): Child {
    const crumbs = (holder?.lineage().reverse().slice(1) ?? []).map((box) => {
      const jump = () => {
        this.viewer.jumpTo({ box, node: box.node });
      };
      return button({ class: "link" }, jump, box.group?.label);
    });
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

  /** What one overlay says of a node. */
  private verdict(id: NodeId, paint: Paint): Child {
    const reason = paint.reasonOf(id);
    const marks = paint.marksOf(id);
    if (reason !== undefined) {
      const tone = marks[0]?.tone ?? "tone-none";
      return html(
        "div",
        { class: `card ${tone}` },
        html("h4", {}, paint.data.question),
        html("p", { class: "reason" }, reason),
      );
    }
    return marks.map((mark) =>
      mark.region
        ? this.regionCard(mark, mark.region)
        : html("div", { class: `card ${mark.tone}` }, html("h4", {}, `${paint.data.title}: ${mark.category.label}`)),
    );
  }

  private regionCard({ tone }: Mark, region: RegionData): Child {
    const members = this.tourLink(region.tag, region.nodes, counted(region.nodes.length, "node"));
    return html(
      "div",
      { class: `card ${tone}` },
      html("h4", {}, region.title),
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
    const lists = new Map<string, NodeId[]>();
    const marks = new Map<string, Mark>();
    for (const node of paint.callsIn(box)) {
      for (const mark of paint.marksOf(node)) {
        const label = mark.region?.title ?? paint.reasonOf(node) ?? mark.category.label;
        append(lists, label, node);
        marks.set(label, mark);
      }
    }
    const [only, second] = marks.values();
    if (only?.region && !second) return this.regionCard(only, only.region);
    const isAlert = (label: string) => Number(marks.get(label)?.category.tone === "alert");
    const rows = abridged(
      [...lists].sort(([a], [b]) => isAlert(b) - isAlert(a)),
      ([label, nodes]) => this.countRow(label, nodes, html("i", { class: `swatch ${marks.get(label)?.tone ?? ""}` })),
    );
    return section(paint.data.title, rows);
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
    return button({ class: "link" }, this.viewer.jumpToNode.bind(this.viewer, id), state);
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
