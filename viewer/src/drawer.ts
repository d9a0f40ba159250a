// What shows below the drawing: the plot of an overlay that has one, and the table of modules on request.

import { entry } from "./collections";
import type { PlotData } from "./data";
import { byId, replaceContent } from "./dom";
import type { Links } from "./links";
import { MemoryPlot } from "./memory_plot";
import { ModuleTable } from "./module_table";
import type { Paint } from "./paint";
import type { Viewer } from "./viewer";

export class Drawer {
  private readonly plots = new Map<PlotData, MemoryPlot>();
  private plot: MemoryPlot | undefined;
  private table: ModuleTable | undefined;
  private showsTable = false;
  private paint: Paint | undefined;

  constructor(
    private readonly viewer: Viewer,
    private readonly links: Links,
  ) {
    viewer.subscribe(() => {
      if (this.paint !== viewer.paint) this.fill();
      this.plot?.showSelection();
    });
  }

  toggleTable(): void {
    this.showsTable = !this.showsTable;
    byId("show-modules", HTMLElement).setAttribute("aria-pressed", String(this.showsTable));
    this.fill();
  }

  private fill(): void {
    this.paint = this.viewer.paint;
    const data = this.paint?.data.plot;
    this.plot = data && entry(this.plots, data, () => new MemoryPlot(this.viewer, data));
    if (this.showsTable) (this.table ??= new ModuleTable(this.viewer, this.links)).follow(this.paint);
    replaceContent(byId("drawer", HTMLElement), this.plot?.element, this.showsTable && this.table?.element);
  }
}
