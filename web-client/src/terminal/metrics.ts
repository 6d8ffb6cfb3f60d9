// How many cells fit into a pane, and how small a font shows a terminal that is larger than its pane.
import { MAX_COLS, MAX_ROWS } from "../generated/protocol";
import type { Size } from "../link/frame";

export const FONT_FAMILY =
  '"JetBrains Mono", "Symbols Nerd Font Mono", ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';
/** Room for the scroll bar, right of the last column. */
export const GUTTER = 10;
/** Below this nobody can read, so a large terminal is panned instead. */
const SMALLEST_FONT = 9;

export interface Box {
  width: number;
  height: number;
}

let ruler: CanvasRenderingContext2D | null | undefined;

/** As xterm.js works it out: its WebGL renderer rounds a cell's width down to whole pixels. */
export function cell(fontSize: number, webgl: boolean): Box {
  ruler ??= document.createElement("canvas").getContext("2d");
  if (!ruler) return { width: fontSize * 0.6, height: fontSize * 1.35 };
  ruler.font = `${fontSize}px ${FONT_FAMILY}`;
  const { width, fontBoundingBoxAscent, fontBoundingBoxDescent } = ruler.measureText("W");
  const scale = window.devicePixelRatio;
  return {
    width: webgl ? Math.floor(width * scale) / scale : width,
    height: Math.ceil((fontBoundingBoxAscent + fontBoundingBoxDescent) * scale) / scale,
  };
}

export function cellsIn(box: Box, fontSize: number, webgl: boolean): Size {
  const { width, height } = cell(fontSize, webgl);
  return {
    cols: Math.min(MAX_COLS, Math.max(2, Math.floor((box.width - GUTTER) / width))),
    rows: Math.min(MAX_ROWS, Math.max(1, Math.floor(box.height / height))),
  };
}

export function fontFor(size: Size, box: Box, preferred: number, webgl: boolean): number {
  let fontSize = preferred;
  for (; fontSize > SMALLEST_FONT; fontSize--) {
    const room = cellsIn(box, fontSize, webgl);
    if (room.cols >= size.cols && room.rows >= size.rows) break;
  }
  return fontSize;
}
