// Finds the places on an xterm.js screen where typed text may appear.
import type { IBuffer, IBufferLine } from "@xterm/xterm";
import type { Caret } from "./line";

/** A screen with more lone inverse cells than this is a picture, and has no caret to be found. */
const MAX_DRAWN_CARETS = 4;
/** Box drawing and block elements. */
const BORDER = /[\u2500-\u259f]/;

/** What `@xterm/xterm` and `@xterm/headless` terminals have in common. */
export interface Readable {
  readonly cols: number;
  readonly rows: number;
  readonly buffer: { readonly active: IBuffer };
  readonly modes: { readonly synchronizedOutputMode: boolean };
}

/** xterm.js 6.0 has no public way to ask this. */
interface Private {
  _core: { coreService: { isCursorHidden: boolean } };
}

/** Null while the program says that it is in the middle of a frame. */
export function readCarets(term: Readable): Caret[] | null {
  if (term.modes.synchronizedOutputMode) return null;
  const { cursorX, cursorY } = term.buffer.active;
  if (!(term as unknown as Private)._core.coreService.isCursorHidden)
    return caretAt(term, cursorX, cursorY, "cursor", "");
  const drawn = loneInverseCells(term);
  if (drawn.length > MAX_DRAWN_CARETS) return [];
  // A new prompt shows itself by one more caret, or by moving the hidden cursor to its row.
  const others = `${drawn.length} ${cursorY}`;
  return [
    ...drawn.flatMap(({ x, y }) => caretAt(term, x, y, "inverse", others)),
    ...caretAt(term, cursorX, cursorY, "hidden", others),
  ];
}

function loneInverseCells({ buffer, cols, rows }: Readable): { x: number; y: number }[] {
  const found = [];
  const cell = buffer.active.getNullCell();
  for (let y = 0; y < rows; y++) {
    const row = buffer.active.getLine(buffer.active.baseY + y);
    let run = 0;
    for (let x = 0; x <= cols; x++) {
      const isInverse = x < cols && row?.getCell(x, cell)?.isInverse();
      if (!isInverse && run === 1) found.push({ x: x - 1, y });
      run = isInverse ? run + 1 : 0;
    }
  }
  return found;
}

/** One caret, or none if the place is off the screen. */
function caretAt(
  term: Readable,
  x: number,
  y: number,
  kind: Caret["kind"],
  others: string,
): Caret[] {
  const buffer = term.buffer.active;
  const row = buffer.getLine(buffer.baseY + y);
  if (!row || x >= term.cols) return [];
  const cells = Array.from({ length: term.cols }, (_, column) => {
    const cell = row.getCell(column);
    return cell?.getWidth() === 0 ? "" : cell?.getChars() || " ";
  });
  // The row above often holds the question that the input answers.
  const above =
    y > 0
      ? buffer
          .getLine(buffer.baseY + y - 1)
          ?.translateToString()
          .trimEnd()
      : "";
  const surroundings = `${buffer.type} ${others} ${above}`;
  return [{ x, y, kind, cells, edge: edgeOf(row, cells, x), surroundings }];
}

/** A box ends at a line, at a `|` that ends the row, or where its background does. */
function edgeOf(row: IBufferLine, cells: string[], caret: number): number {
  const last = cells.findLastIndex((text) => text !== " ");
  const background = row.getCell(caret)?.getBgColor();
  const edge = cells.findIndex(
    (text, x) =>
      x > caret &&
      (BORDER.test(text) ||
        (text === "|" && x === last) ||
        row.getCell(x)?.getBgColor() !== background),
  );
  return edge < 0 ? cells.length : edge;
}
