// The panel that describes the selection.

import { append, at } from "./collections";
import type { GroupData, NodeId, RegionData } from "./data";
import { button, factList, html } from "./dom";
import type { Child } from "./dom";
import { kindText } from "./faces";
import type { Finder } from "./finder";
import { counted, grouped, totalSize, typeText } from "./format";
import type { Amount, Heat } from "./heat";
import { valuesOf } from "./model";
import type { Box, Link, Model } from "./model";
import { isAlert } from "./paint";
import type { Mark, Paint } from "./paint";
import { abridged, card, countLine, crumb, dim, frameView, nameView, section } from "./panel_parts";
import type { Viewer } from "./viewer";

const LONGEST_CONSTANT = 240;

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
        return traits.role === role && !traits.graph && !this.model.isRemoved(id) ? id : [];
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
    const present = (links: Link[]) => valuesOf(links.filter(({ kind }) => kind !== "former" || box.isRemoved));
    const params = valuesOf(box.contents().flatMap((inner) => inner.params));
    const frame = (index: number | undefined) => index !== undefined && frameView(at(this.model.data.frames, index));
    const stored = new Set(params.flatMap((param) => this.model.node(param).stored ?? [param]));
    const sizes = [...stored].map((id) => this.model.traits(id).bytes);
    return [
      this.heading(box.parent, group.label, kindText(group)),
      this.groupActions(box),
      factList([
        ["Module", group.kind === "module" && nameView(group.path)],
        ["Class", nameView(group.class)],
        ["Repeats", group.repeats !== undefined && grouped(group.repeats)],
        ["Holds", box.isRemoved ? "only what the earlier export had" : counted(box.calls, "operator")],
        [
          "State",
          params.length > 0 &&
            `${totalSize(sizes).replace(/^unknown$/, "unknown size")} in ${counted(stored.size, "tensor")}`,
        ],
        ...this.amounts((heat) => heat.ofBox(box)),
      ]),
      section("Source line", frame(group.site)),
      section("Starts at", frame(group.start)),
      this.viewer.paint && this.holdings(box, this.viewer.paint),
      section("Inputs", this.nodeRows(present(box.incoming))),
      section("Outputs", this.nodeRows(present(box.outgoing))),
      section("Params", this.nodeRows(params)),
      section("Operators", this.operatorCounts(box)),
    ];
  }

  private ofNode(id: NodeId, box: Box | undefined): Child {
    const { name, state, inputs = [], fedBy, formerReaders } = this.model.node(id);
    const traits = this.model.traits(id);
    const isOwn = box?.node === id;
    const module = isOwn || traits.role === "getitem" ? this.model.moduleOf(box) : undefined;
    const argument = (pieces: (string | number)[]) => {
      const [only] = pieces;
      if (pieces.length === 1 && typeof only === "number") return this.nodeRow(at(inputs, only));
      return pieces.map((piece) =>
        typeof piece === "number" ? this.nodeLink(at(inputs, piece)) : nameView(piece, LONGEST_CONSTANT),
      );
    };
    const { paint, paints } = this.viewer;
    return [
      this.heading(box?.parent, name, traits.target ?? traits.label),
      isOwn && box.opens && this.groupActions(box),
      factList([
        this.result(id),
        ["Fed by", fedBy !== undefined && this.nodeRow(fedBy)],
        ["State", nameView(state)],
        ["Module", module && [nameView(module.path), html("span", { class: "dim" }, ` ${module.source ?? ""}`)]],
        ["Source", nameView(traits.callable ?? traits.family)],
        ["Graph", nameView(traits.graph)],
        ["Custom", nameView(traits.custom, LONGEST_CONSTANT)],
        ...this.amounts((heat) => (isOwn ? heat.ofBox(box) : heat.ofNode(id))),
      ]),
      formerReaders && html("p", { class: "remark" }, "Only the earlier export has it."),
      !box && html("p", { class: "remark" }, "Nothing reads it, so it is not drawn."),
      paint && this.reasonCard(id, paint),
      section("Source line", traits.role !== "state" && this.sourceLine(id)),
      section(
        "Arguments",
        traits.arguments.length > 0 && factList(traits.arguments.map(([key, pieces]) => [key, argument(pieces)])),
      ),
      paint && this.markCards(id, paint),
      formerReaders && section("Read", this.nodeRows([...new Set(inputs)])),
      section(formerReaders ? "Was read by" : "Read by", this.nodeRows(formerReaders ?? this.model.users(id))),
      paints.map((other) => other !== paint && [this.reasonCard(id, other), this.markCards(id, other)]),
    ];
  }

  /** A call with several results records none itself. Those that are read have a getitem each. */
  private result(id: NodeId): [string, Child] {
    const { model } = this;
    const typeOf = (node: NodeId) => {
      const traits = model.traits(node);
      return [typeText(traits) || dim("not recorded"), traits.shape && dim(` ${totalSize([traits.bytes])}`)];
    };
    const { role, dtype } = model.traits(id);
    const picked = dtype ? [] : model.users(id).filter((user) => model.traits(user).role === "getitem");
    if (picked.length === 0) return ["Result", !["output", "graph", "assertion"].includes(role) && typeOf(id)];
    const indexOf = (getitem: NodeId) => model.traits(getitem).arguments[1]?.[1].join("") ?? "";
    return ["Results", abridged(picked, (getitem) => html("div", {}, dim(`[${indexOf(getitem)}] `), typeOf(getitem)))];
  }

  /** Those of every overlay that has any. */
  private amounts(amountOf: (heat: Heat) => Amount): [string, Child][] {
    return this.viewer.paints.map(({ data, heat }) => [data.title, heat?.textWithShare(amountOf(heat))]);
  }

  private heading(holder: Box | undefined, title: string, kind: string): Child {
    const crumbs = (holder?.lineage().reverse().slice(1) ?? []).map((box) => crumb(this.viewer, box));
    return [
      crumbs.length > 0 && html("nav", { class: "crumbs", "aria-label": "Enclosing groups" }, crumbs),
      html("div", { class: "heading" }, html("h2", {}, nameView(title)), this.tools),
      html("p", { class: "kind" }, nameView(kind)),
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
    const reasons = paint.reasonsOf(id).map((reason) => html("p", { class: "reason" }, reason));
    const tone = paint.marksOf(id)[0]?.tone ?? "tone-none";
    return reasons.length > 0 && card(tone, paint.data.question, reasons);
  }

  private markCards(id: NodeId, paint: Paint): Child {
    return paint.marksOf(id).map((mark) => {
      if (mark.region) return this.regionCard(mark, mark.region);
      return paint.reasonsOf(id).length === 0 && card(mark.tone, `${paint.data.title}: ${mark.category.label}`);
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
    const urgency = (mark: Mark) => Number(isAlert(mark.category));
    for (const [mark, nodes] of [...members].sort(([a], [b]) => urgency(b) - urgency(a))) {
      const byLabel = new Map<string, NodeId[]>();
      if (mark.region) byLabel.set(mark.region.title, nodes);
      else for (const node of nodes) append(byLabel, paint.reasonsOf(node)[0] ?? mark.category.label, node);
      for (const [label, same] of byLabel) rows.push([label, same, mark.tone]);
    }
    return section(
      `${paint.data.title}, in nodes`,
      abridged(rows, ([label, nodes, tone]) => this.countRow(label, nodes, tone)),
    );
  }

  private sourceLine(id: NodeId): Child {
    const { trace: index, role } = this.model.traits(id);
    if (index === undefined)
      return !["input", "output", "graph"].includes(role) && html("p", { class: "dim" }, "No stack recorded");
    const { frames, traces, traceLines } = this.model.data;
    const trace = at(traces, index);
    const whole = html("pre", { class: "stack" }, trace.lines.map((line) => at(traceLines, line)).join("\n"));
    if (trace.frames === 0)
      return [
        html("p", { class: "dim" }, trace.lines.length > 0 ? "The stack is not in Python's form" : "No stack recorded"),
        trace.lines.length > 0 && whole,
      ];
    return [
      trace.site === undefined
        ? html("p", { class: "dim" }, "Framework frames only")
        : frameView(at(frames, trace.site)),
      html("details", {}, html("summary", {}, `Whole stack, ${counted(trace.frames, "frame")}`), whole),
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

  private tourLink(label: string, nodes: NodeId[], text: string): Child {
    return button({ class: "link" }, () => this.finder.tour(label, nodes), text);
  }

  private countRow(label: string, nodes: NodeId[], swatch?: string): Child {
    return countLine(() => this.finder.tour(label, nodes), { label, count: nodes.length, swatch });
  }

  private nodeLink(id: NodeId): Child {
    const { name, state = name } = this.model.node(id);
    return button({ class: "link" }, this.viewer.jumpToNode.bind(this.viewer, id), nameView(state));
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
