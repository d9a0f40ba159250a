// Everything that a key or a button of the tool bar does.

import { byId } from "./dom";
import type { Drawer } from "./drawer";
import { saveSvg } from "./export";
import type { Finder } from "./finder";
import { centerOf } from "./geometry";
import type { Box } from "./model";
import { switchTheme } from "./theme";
import type { Viewer } from "./viewer";

const PAN_STEP = 120;
const ZOOM_STEP = 1.25;

export interface Command {
  /** As `KeyboardEvent.key` has them, letters in lower case. One with `Shift+` beats the same without. */
  keys: string[];
  /** The id of its button. */
  button?: string;
  run: () => void;
}

/** The keys of a tree view: up and down walk through what is drawn, right opens, left closes. */
function treeCommands(viewer: Viewer): Command[] {
  const nearestToCenter = (boxes: Box[]) => {
    const { x, y } = centerOf(viewer.viewport.window());
    const distance = (box: Box) => {
      const rect = viewer.rectOf(box);
      return rect ? Math.hypot(rect.x + rect.width / 2 - x, rect.y - y) : Infinity;
    };
    return boxes.sort((a, b) => distance(a) - distance(b))[0];
  };
  const walk = (step: number) => {
    const boxes = [...viewer.drawing.boxes.keys()];
    const current = viewer.selectedBox();
    const next = current ? boxes[boxes.indexOf(current) + step] : nearestToCenter(boxes);
    if (next) viewer.stepTo(next);
  };
  const withSelected = (action: (box: Box) => void) => () => {
    const box = viewer.selectedBox();
    if (box) action(box);
    else walk(0);
  };
  const inwards = (box: Box) => {
    if (viewer.isOpen(box)) walk(1);
    else if (box.opens) viewer.toggle(box);
  };
  const outwards = (box: Box) => {
    if (viewer.isOpen(box)) viewer.toggle(box);
    else if (box.parent?.parent) viewer.stepTo(box.parent);
  };
  const activate = (box: Box) => {
    const { selection } = viewer;
    if (selection?.isFar && selection.node !== undefined) viewer.jumpToNode(selection.node);
    else if (box.opens) viewer.toggle(box);
    else viewer.unfoldStubs(box);
  };
  return [
    { keys: ["ArrowDown"], run: () => walk(1) },
    { keys: ["ArrowUp"], run: () => walk(-1) },
    { keys: ["ArrowRight"], run: withSelected(inwards) },
    { keys: ["ArrowLeft"], run: withSelected(outwards) },
    { keys: ["Enter", " "], run: withSelected(activate) },
  ];
}

export function commands(viewer: Viewer, finder: Finder, drawer: Drawer): Command[] {
  const { viewport, paints, model } = viewer;
  const nextPaint = () => paints[viewer.paint ? paints.indexOf(viewer.paint) + 1 : 0];
  const selectedGroup = () => {
    const box = viewer.selectedBox();
    return box?.opens ? box : model.root;
  };
  const dismiss = () => {
    finder.clear();
    viewer.select(undefined);
  };
  return [
    ...treeCommands(viewer),
    { keys: ["Shift+ArrowUp"], run: () => viewport.panBy(0, PAN_STEP) },
    { keys: ["Shift+ArrowDown"], run: () => viewport.panBy(0, -PAN_STEP) },
    { keys: ["Shift+ArrowLeft"], run: () => viewport.panBy(PAN_STEP, 0) },
    { keys: ["Shift+ArrowRight"], run: () => viewport.panBy(-PAN_STEP, 0) },
    { keys: ["PageUp"], run: () => viewport.panBy(0, 5 * PAN_STEP) },
    { keys: ["PageDown"], run: () => viewport.panBy(0, -5 * PAN_STEP) },
    { keys: ["+", "="], button: "zoom-in", run: () => viewer.zoomBy(ZOOM_STEP) },
    { keys: ["-", "_"], button: "zoom-out", run: () => viewer.zoomBy(1 / ZOOM_STEP) },
    { keys: ["f"], button: "fit", run: () => viewer.fit() },
    { keys: ["g"], button: "to-selection", run: () => viewer.returnToSelection() },
    { keys: ["m"], button: "show-modules", run: () => drawer.toggleTable() },
    { keys: ["e"], button: "expand-all", run: () => viewer.openAll(selectedGroup()) },
    { keys: ["c"], button: "collapse-all", run: () => viewer.closeAll() },
    { keys: ["/"], run: () => finder.focus() },
    { keys: ["n"], run: () => finder.step(1) },
    { keys: ["Shift+n"], run: () => finder.step(-1) },
    { keys: ["o"], run: () => viewer.setPaint(nextPaint()) },
    { keys: ["s"], button: "export", run: () => saveSvg(viewer) },
    { keys: ["t"], button: "theme", run: switchTheme },
    { keys: ["?"], button: "show-help", run: () => byId("help", HTMLDialogElement).showModal() },
    { keys: ["Escape"], run: dismiss },
  ];
}

export function bindCommands(all: Command[]): void {
  for (const { button, run } of all) if (button) byId(button, HTMLElement).addEventListener("click", run);
  // A button that kept the focus after a click would take Enter for itself. One reached by Tab does keep it.
  const releaseFocus = ({ target, detail }: MouseEvent) => {
    const isControl = target instanceof Element && target.closest("button, summary") && !target.closest("dialog");
    if (isControl && detail > 0) byId("canvas", SVGSVGElement).focus({ preventScroll: true });
  };
  document.addEventListener("click", releaseFocus, { capture: true });
  document.addEventListener("keydown", (event) => {
    const target = event.target instanceof Element ? event.target : document.body;
    const isActivation = (event.key === "Enter" || event.key === " ") && target.closest("button, summary");
    if (event.ctrlKey || event.metaKey || event.altKey || isActivation || target.closest("input, dialog[open]")) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const boundTo = (name: string) => all.find(({ keys }) => keys.includes(name));
    const command = (event.shiftKey ? boundTo(`Shift+${key}`) : undefined) ?? boundTo(key);
    if (!command) return;
    event.preventDefault();
    command.run();
  });
}
