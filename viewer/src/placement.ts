// Where the layout has put boxes and lines.

import type { NodeId } from "./data";
import type { EdgeLabel, Face } from "./faces";
import type { Point, Rect, Size } from "./geometry";
import type { Box } from "./model";
import type { Stub } from "./stubs";
import type { Wire } from "./wiring";

export interface Placed extends Rect {
  box: Box;
  face: Face;
  /** Values that come in from the left, and that go out to the right, without a line. */
  stubs: Stub[];
  outlets: Stub[];
  /** Set if the box is open. */
  inner: Level | undefined;
}

/** An open box. Coordinates count from its top left corner. */
export interface Level extends Size {
  boxes: Placed[];
  routes: Route[];
  /** Where each value crosses the top and the bottom of the frame. */
  entries: Map<NodeId, number>;
  exits: Map<NodeId, number>;
}

/** The wires that are drawn as one line. An end is a child, or else the point where the value crosses the frame. */
export interface Edge {
  wires: Wire[];
  from: Placed | undefined;
  to: Placed | undefined;
  label: EdgeLabel | undefined;
  /** Whether the line stops at `to`, and does not go on inside or outside a frame. */
  hasHead: boolean;
}

export interface Route extends Edge {
  points: Point[];
  labelAt: Point;
}
