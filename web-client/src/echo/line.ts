// The row that is being typed into, and what a key is expected to do to it.

/** A place on the screen where typed text may appear, with the row around it. */
export interface Caret {
  x: number;
  y: number;
  /** The terminal's cursor, an inverse cell that the program draws, or a cursor that it hides. */
  kind: "cursor" | "inverse" | "hidden";
  /** The text of each cell of the row. A blank is a space, and a wide character's second half is "". */
  cells: readonly string[];
  /** The first column right of the caret that is outside the input: a border, or the screen's edge. */
  edge: number;
  /** What surrounds the row, for comparing only. If it changes, the keys may be going elsewhere. */
  surroundings: string;
}

/** A caret at which typed text has appeared. */
export interface Line extends Caret {
  /** The first column of the input. The prompt is left of it. */
  start: number;
  /** How many cells of input follow the caret. Any further text is a placeholder or a suggestion. */
  tail: number;
}

export type Edit =
  { kind: "insert"; text: string } | { kind: "backspace" | "left" | "right" | "other" };

/** Latin, Greek and Cyrillic without their combining marks. Each of these takes one cell. */
const NARROW = /^[ -~\u00a1-\u00ac\u00ae-\u02ff\u0370-\u0482\u048a-\u052f\u1e00-\u1eff]$/;
/** Text up to the last sign with which prompts usually end. */
const PROMPT = /^.*[$#%>:❯›]\s/u;
/** Programs wrap before the edge: they keep a cell for the caret, and often one as padding. */
const EDGE_MARGIN = 2;
/** An arrow in either cursor key mode, or pressed or repeated in the kitty keyboard protocol. */
const ARROW = /^\x1b(?:O|\[|\[1;1:[12])([CD])$/;
/** A focus report, or the release of a key in the kitty keyboard protocol. */
const NO_EDIT = /^\x1b\[(?:[IO]|[\d:]+;\d+:3[u~A-Z])$/;

/** `key` is all that one key press or paste sent. Null if it leaves the input as it is. */
export function editFor(key: string): Edit | null {
  if (NO_EDIT.test(key)) return null;
  if (NARROW.test(key)) return { kind: "insert", text: key };
  if (key === "\x7f") return { kind: "backspace" };
  const arrow = ARROW.exec(key)?.[1];
  if (arrow) return { kind: arrow === "D" ? "left" : "right" };
  return { kind: "other" };
}

/** The line after the edit, or null if only the program knows. */
export function apply(line: Line, edit: Edit): Line | null {
  const { x, tail, cells } = line;
  const canGoLeft = x > line.start && cells[x - 1] !== "";
  switch (edit.kind) {
    case "insert":
      return insert(line, edit.text);
    case "backspace": {
      if (!canGoLeft || hasWideTail(line)) return null;
      const shifted = [...cells];
      shifted.splice(x - 1, tail + 1, ...cells.slice(x, x + tail), " ");
      return { ...line, x: x - 1, cells: shifted };
    }
    case "left":
      return canGoLeft ? { ...line, x: x - 1, tail: tail + 1 } : null;
    case "right":
      return tail > 0 && cells[x + 1] !== "" ? { ...line, x: x + 1, tail: tail - 1 } : null;
    case "other":
      return null;
  }
}

function insert(line: Line, text: string): Line | null {
  const { x, tail, edge } = line;
  if (x + tail + EDGE_MARGIN >= edge || hasWideTail(line)) return null;
  const cells = [...line.cells];
  // A placeholder or a suggestion goes away, unless the key agrees with it.
  if (tail === 0 && cells[x] !== text) cells.fill(" ", x, endOfText(line));
  cells.splice(x, tail + 1, text, ...line.cells.slice(x, x + tail));
  return { ...line, x: x + 1, cells };
}

function hasWideTail({ cells, x, tail }: Line): boolean {
  return cells.slice(x, x + tail + 1).includes("");
}

/** Where the text at the caret ends: at two blanks in a row, or at the edge. */
function endOfText({ cells, x, edge }: Caret): number {
  let end = x;
  while (end < edge && (cells[end] !== " " || (cells[end + 1] ?? " ") !== " ")) end++;
  return end;
}

/** What is right of the caret does not count, since suggestions come and go there. */
export function isSamePlace(a: Caret, b: Caret): boolean {
  return a.x === b.x && a.surroundings === b.surroundings && startsAlike(a, b);
}

/** The line at a caret that is where `expected` said. A tail that has changed was no input. */
export function arrivedAt(expected: Line, caret: Caret): Line {
  const tail = ({ cells, x }: Caret): string => cells.slice(x, x + expected.tail).join("");
  return { ...expected, ...caret, tail: tail(caret) === tail(expected) ? expected.tail : 0 };
}

/** Whether `b` is on the row of `a`, with the same text up to the caret of `a`. */
function startsAlike(a: Caret, b: Caret): boolean {
  if (a.y !== b.y || a.kind !== b.kind) return false;
  return a.cells.every((cell, x) => x >= a.x || cell === b.cells[x]);
}

/** If all that happened between two carets is that text was inserted: that text, and the line. */
export function insertion(before: Caret, after: Caret): { text: string[]; line: Line } | null {
  if (after.x <= before.x || !startsAlike(before, after)) return null;
  // Text that moved along with the caret is input. A suggestion stays in place, or is replaced.
  let tail = 0;
  while (
    after.x + tail < after.edge &&
    after.cells[after.x + tail] === before.cells[before.x + tail]
  )
    tail++;
  while (tail > 0 && after.cells[after.x + tail - 1] === " ") tail--;
  const left = before.cells.slice(0, before.x).map((cell) => (cell.length === 1 ? cell : "?"));
  const start = PROMPT.exec(left.join(""))?.[0].length ?? before.x;
  return { text: after.cells.slice(before.x, after.x), line: { ...after, start, tail } };
}
