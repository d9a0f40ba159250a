// Reads the page's data and connects its parts.

import { bindCommands, commands } from "./commands";
import type { PageData } from "./data";
import { Details } from "./details";
import { button, byId, replaceContent } from "./dom";
import { Drawer } from "./drawer";
import { Finder } from "./finder";
import { centerOf, contains } from "./geometry";
import { legend } from "./legend";
import { hasAddress, Links } from "./links";
import { Model } from "./model";
import type { Box } from "./model";
import type { Paint } from "./paint";
import { crumb } from "./panel_parts";
import { followSystemTheme } from "./theme";
import { Viewer } from "./viewer";

function connectPointer(viewer: Viewer, canvas: SVGSVGElement): void {
  // A double click's first half may have redrawn what is under the pointer.
  let clicked: Box | undefined;
  canvas.addEventListener("click", (event) => {
    if (!(event.target instanceof Element)) return;
    if (event.detail > 1) {
      if (event.detail === 2 && clicked?.opens) viewer.toggle(clicked);
      return;
    }
    const target = viewer.drawing.targetAt(event.target);
    const isToggle = event.target.closest(".toggle") !== null;
    clicked = isToggle || event.target.closest(".shape, .far, .qdq") ? undefined : target?.box;
    if (isToggle && target?.box) viewer.toggle(target.box);
    else if (event.target.closest(".run") && target?.seenAt) viewer.unfoldStubs(target.seenAt);
    else viewer.select(target);
  });
  canvas.addEventListener("dblclick", () => {
    const { isFar, node } = viewer.selection ?? {};
    if (isFar && node !== undefined) viewer.jumpToNode(node);
  });
}

function connectOverlays(viewer: Viewer, finder: Finder): void {
  if (viewer.paints.length === 0) return;
  const panel = byId("legend", HTMLElement);
  const tabs = [undefined, ...viewer.paints].map((paint) => ({
    paint,
    tab: button({}, () => viewer.setPaint(paint), paint?.data.title ?? "Plain"),
  }));
  replaceContent(
    byId("overlays", HTMLElement),
    tabs.map(({ tab }) => tab),
  );
  let shown: Paint | undefined;
  viewer.subscribe(() => {
    for (const { paint, tab } of tabs) tab.setAttribute("aria-pressed", String(paint === viewer.paint));
    if (shown === viewer.paint) return;
    shown = viewer.paint;
    replaceContent(panel, shown && legend(shown, finder));
    panel.scrollTop = 0;
  });
}

function connectDetails(viewer: Viewer, finder: Finder, links: Links): void {
  const copy = button({ class: "quiet" }, () => void copyLink(), "Copy link");
  const copyLink = async () => {
    try {
      await navigator.clipboard.writeText(links.address());
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Copy the address bar";
    }
  };
  const details = new Details(viewer, finder, hasAddress() && copy);
  const panel = byId("details", HTMLElement);
  viewer.subscribe(() => {
    copy.textContent = "Copy link";
    replaceContent(panel, details.content());
    panel.scrollTop = 0;
    panel.parentElement?.classList.toggle("idle", !viewer.selection);
  });
}

/** Names the open groups whose titles have scrolled out of the window. */
function connectWhereabouts(viewer: Viewer): void {
  const bar = byId("whereabouts", HTMLElement);
  let shown: Box | undefined;
  const update = () => {
    const top = centerOf({ ...viewer.viewport.window(), height: 0 });
    const holders = [...viewer.drawing.boxes].flatMap(([box, { rect }]) =>
      contains(rect, top) && viewer.isOpen(box) ? box : [],
    );
    if (shown === holders.at(-1)) return;
    shown = holders.at(-1);
    replaceContent(
      bar,
      holders.map((box) => crumb(viewer, box)),
    );
  };
  viewer.viewport.onMove(update);
  viewer.subscribe(update);
}

function start(): void {
  const data = JSON.parse(byId("data", HTMLScriptElement).text) as PageData;
  document.title = `${data.title} · fxpart`;
  const heading = byId("title", HTMLElement);
  heading.textContent = heading.title = data.title;
  const canvas = byId("canvas", SVGSVGElement);
  const viewer = new Viewer(new Model(data), canvas, byId("stage", SVGGElement));
  const finder = new Finder(viewer);
  const notice = byId("notice", HTMLElement);
  viewer.subscribe(() => (notice.textContent = ""));
  const links = new Links(viewer, (text) => (notice.textContent = text));
  // The drawer takes its room before a link picks what to show.
  const drawer = new Drawer(viewer, links);
  viewer.showStart();
  links.connect();
  connectPointer(viewer, canvas);
  connectOverlays(viewer, finder);
  connectDetails(viewer, finder, links);
  connectWhereabouts(viewer);
  bindCommands(commands(viewer, finder, drawer));
}

followSystemTheme();

// A notebook may load the page before it gives it any room, and the first view depends on the room.
const canvas = byId("canvas", SVGSVGElement);
const room = new ResizeObserver(() => {
  if (canvas.clientWidth === 0 || canvas.clientHeight === 0) return;
  room.disconnect();
  start();
});
room.observe(canvas);
