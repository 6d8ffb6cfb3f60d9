// Carries the reader's place and the selection across a snapshot, which may wrap every line anew.
import type { IBuffer, Terminal } from "@xterm/xterm";

/** How many lines a bookmark is looked for in, either side of where it is expected. */
const SEARCH_LINES = 1000;
/** The characters of a line by which it is recognised. */
const SAMPLE_LENGTH = 200;

/** A cell, in terms that do not depend on the terminal's width. */
interface Spot {
  /** Counted back from the last line, since a full history loses lines at its start. */
  line: number;
  /** Cells from the start of the line. */
  offset: number;
  sample: string;
}

export interface Bookmark {
  /** The first row in sight, or null if the viewport is at the end. */
  top: Spot | null;
  selection: { start: Spot; end: Spot; text: string } | null;
}

/** Null if there is nothing to carry over. */
export function takeBookmark(term: Terminal): Bookmark | null {
  const { viewportY, baseY } = term.buffer.active;
  const range = term.getSelectionPosition();
  if (viewportY === baseY && !range) return null;
  const lines = new Lines(term.buffer.active, term.cols);
  return {
    top: viewportY < baseY ? lines.spotAt(0, viewportY) : null,
    selection: range
      ? {
          start: lines.spotAt(range.start.x, range.start.y),
          end: lines.spotAt(range.end.x, range.end.y),
          text: term.getSelection(),
        }
      : null,
  };
}

/** The row that was the first in sight, or null if the viewport was at the end. */
export function findPlace(term: Terminal, { top }: Bookmark): number | null {
  return top && new Lines(term.buffer.active, term.cols).cellAt(top).y;
}

export function selectAgain(term: Terminal, { selection }: Bookmark): void {
  if (!selection) return;
  const lines = new Lines(term.buffer.active, term.cols);
  const start = lines.cellAt(selection.start);
  const end = lines.cellAt(selection.end);
  term.select(start.x, start.y, (end.y - start.y) * term.cols + end.x - start.x);
  // A copy must never take other text than was selected.
  if (term.getSelection().trimEnd() !== selection.text.trimEnd()) term.clearSelection();
}

/** A buffer's rows, grouped into the lines that were printed. */
class Lines {
  /** The first row of each line, from the last line with text back to the first. */
  private readonly starts: number[] = [];

  constructor(
    private readonly buffer: IBuffer,
    private readonly cols: number,
  ) {
    let y = buffer.length - 1;
    while (y > 0 && !buffer.getLine(y)?.translateToString(true)) y--;
    for (; y >= 0; y--) if (y === 0 || !this.isWrapped(y)) this.starts.push(y);
  }

  spotAt(x: number, y: number): Spot {
    const line = this.starts.findIndex((start) => start <= y);
    let offset = x;
    for (let row = this.starts[line] ?? y; row < y; row++) offset += this.cellsIn(row);
    return { line, offset, sample: this.sample(line) };
  }

  /** Output may have come with the snapshot, so the nearest line with the same text is taken. */
  cellAt({ line, offset, sample }: Spot): { x: number; y: number } {
    let found = line;
    for (let distance = 0; distance < SEARCH_LINES; distance++) {
      const match = [line + distance, line - distance].find((at) => this.sample(at) === sample);
      if (match === undefined) continue;
      found = match;
      break;
    }
    let y = this.starts[found] ?? 0;
    let x = offset;
    while (x >= this.cellsIn(y) && this.isWrapped(y + 1)) x -= this.cellsIn(y++);
    return { x: Math.min(x, this.cols), y };
  }

  private sample(line: number): string {
    let y = this.starts[line];
    let text = "";
    if (y === undefined) return "\n";
    do text += this.buffer.getLine(y)?.translateToString(true).replaceAll(" ", "");
    while (this.isWrapped(++y) && text.length < SAMPLE_LENGTH);
    return text.slice(0, SAMPLE_LENGTH);
  }

  /** A wide character that did not fit leaves the row's last cell unused. */
  private cellsIn(y: number): number {
    const unused =
      this.buffer
        .getLine(y + 1)
        ?.getCell(0)
        ?.getWidth() === 2 &&
      this.buffer
        .getLine(y)
        ?.getCell(this.cols - 1)
        ?.getWidth() === 1 &&
      !this.buffer
        .getLine(y)
        ?.getCell(this.cols - 1)
        ?.getChars();
    return this.cols - Number(unused);
  }

  private isWrapped(y: number): boolean {
    return y < this.buffer.length && !!this.buffer.getLine(y)?.isWrapped;
  }
}
