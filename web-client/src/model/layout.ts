// Split trees: pruning them, and turning them into rectangles.
import type { Direction, Pane } from "../generated/protocol";

/** In shares of the tab's width and height. */
export interface Rect {
  left: number;
  top: number;
  width: number;
  height: number;
}

type Box = Pick<Rect, "width" | "height">;

export interface Divider {
  id: string;
  direction: Direction;
  ratio: number;
  /** The ratios between which the panes on both sides keep their smallest size. */
  least: number;
  most: number;
  /** The area that it divides. */
  area: Rect;
}

export interface Geometry {
  panes: { id: string; rect: Rect }[];
  dividers: Divider[];
}

export const WHOLE: Rect = { left: 0, top: 0, width: 1, height: 1 };

/** In pixels: a pane's heading with its buttons, and some 18 columns by 4 rows. */
const SMALLEST_PANE = { width: 160, height: 110 };

/** The server's limits for a ratio. */
export function clampRatio(ratio: number): number {
  return Math.min(0.95, Math.max(0.05, ratio));
}

export function terminalsOf(pane: Pane): string[] {
  return pane.type === "terminal"
    ? [pane.id]
    : [...terminalsOf(pane.first), ...terminalsOf(pane.second)];
}

/** The tree without the terminals that `keep` refuses; a sibling takes the place of its split. */
export function prune(pane: Pane, keep: (id: string) => boolean): Pane | null {
  if (pane.type === "terminal") return keep(pane.id) ? pane : null;
  const first = prune(pane.first, keep);
  const second = prune(pane.second, keep);
  return first && second ? { ...pane, first, second } : (first ?? second);
}

/** Whether the tab has room for the pane `id` to be split, if the other panes give way. */
export function canSplit(root: Pane, id: string, direction: Direction, stage: Box): boolean {
  const length = direction === "right" ? "width" : "height";
  const needed = span(root, direction, id);
  return needed <= Math.max(2, span(root, direction), stage[length] / SMALLEST_PANE[length]);
}

/** The most panes that stand in a line in `direction`, with the pane `split` counted twice. */
function span(pane: Pane, direction: Direction, split?: string): number {
  if (pane.type === "terminal") return pane.id === split ? 2 : 1;
  const first = span(pane.first, direction, split);
  const second = span(pane.second, direction, split);
  return pane.direction === direction ? first + second : Math.max(first, second);
}

/**
 * A flat list, so that a pane keeps its element however the tree around it changes. A ratio gives
 * way where it would leave a pane of `stage`, which is in pixels, less than the smallest size. Panes
 * that cannot all have that size share the room evenly.
 */
export function measure(
  root: Pane,
  ratios: ReadonlyMap<string, number> = new Map(),
  stage: Box = { width: Infinity, height: Infinity },
): Geometry {
  const geometry: Geometry = { panes: [], dividers: [] };
  const place = (pane: Pane, area: Rect): void => {
    if (pane.type === "terminal") return void geometry.panes.push({ id: pane.id, rect: area });
    const [start, length] =
      pane.direction === "right" ? (["left", "width"] as const) : (["top", "height"] as const);
    const first = span(pane.first, pane.direction);
    const second = span(pane.second, pane.direction);
    const each = Math.min(
      SMALLEST_PANE[length] / (stage[length] * area[length]),
      1 / (first + second),
    );
    const least = first * each;
    const most = 1 - second * each;
    const ratio = Math.min(most, Math.max(least, ratios.get(pane.id) ?? pane.ratio));
    const taken = area[length] * ratio;
    geometry.dividers.push({ id: pane.id, direction: pane.direction, ratio, least, most, area });
    place(pane.first, { ...area, [length]: taken });
    place(pane.second, { ...area, [start]: area[start] + taken, [length]: area[length] - taken });
  };
  place(root, WHOLE);
  return geometry;
}

/** The split that a pane would grow in: the nearest one above it that runs in `direction`. */
export function growth(
  pane: Pane,
  id: string,
  direction: Direction,
): { split: string; ratio: number } | null {
  if (pane.type === "terminal" || !terminalsOf(pane).includes(id)) return null;
  const first = terminalsOf(pane.first).includes(id);
  const nearer = growth(first ? pane.first : pane.second, id, direction);
  if (nearer || pane.direction !== direction) return nearer;
  return {
    split: pane.id,
    ratio: clampRatio(Math.round(pane.ratio * 100 + (first ? 10 : -10)) / 100),
  };
}
