// Finds web addresses in a terminal's rows, whole however they were wrapped.
import type { IBuffer, IBufferRange } from "@xterm/xterm";

/** Rows followed in each direction: enough for a long login address on a phone. */
const REACH = 40;
/** Servers often name their own address without a scheme. */
const ADDRESS =
  /(https?:\/\/[\w[]|(?<![\w./@-])(localhost|127\.0\.0\.1|0\.0\.0\.0):\d+\b)[^\s"'`<>\u2500-\u259f]*/gi;

export interface Found {
  text: string;
  range: IBufferRange;
}

/** The addresses that touch row `y`, counted from 0. Their ranges count from 1, as xterm.js wants. */
export function findLinks(buffer: IBuffer, cols: number, y: number): Found[] {
  // Coding agents wrap text themselves, so a row that is full to its last cell goes on as well.
  const goesOn = (row: number): boolean => {
    const [line, next] = [buffer.getLine(row), buffer.getLine(row + 1)];
    if (!line || !next) return false;
    const full = !!line
      .getCell(cols - 1)
      ?.getChars()
      .trim();
    return next.isWrapped || (full && !/^https?:/i.test(next.translateToString(false, 0, 6)));
  };
  let [first, last] = [y, y];
  while (first > Math.max(0, y - REACH) && goesOn(first - 1)) first--;
  while (last < y + REACH && goesOn(last)) last++;

  let text = "";
  const places: { x: number; y: number }[] = [];
  for (let row = first; row <= last; row++) {
    const line = buffer.getLine(row);
    for (let x = 0; x < cols; x++) {
      const cell = line?.getCell(x);
      if (!cell || cell.getWidth() === 0) continue;
      text += cell.getChars() || " ";
      while (places.length < text.length) places.push({ x: x + 1, y: row + 1 });
    }
  }
  return [...text.matchAll(ADDRESS)].flatMap((match) => {
    const address = trim(match[0]);
    const [start, end] = [places[match.index], places[match.index + address.length - 1]];
    return start && end && start.y <= y + 1 && end.y > y
      ? [{ text: match[2] ? `http://${address}` : address, range: { start, end } }]
      : [];
  });
}

/** Takes off the punctuation of the sentence around an address, but not a bracket that it opened. */
function trim(address: string): string {
  const opener = { ")": "(", "]": "[", "}": "{" }[address.slice(-1)];
  const unopened = opener && address.split(opener).length < address.split(address.slice(-1)).length;
  return unopened || /[.,;:!?]$/.test(address) ? trim(address.slice(0, -1)) : address;
}
