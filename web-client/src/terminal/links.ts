// Finds web addresses in a terminal's rows, whole however they were wrapped.
import type { IBuffer, IBufferRange } from "@xterm/xterm";

/** Cells followed in each direction: twice the longest address that web servers usually take. */
const REACH = 16_384;
/** Servers often name their own address without a scheme. */
const START = /https?:\/\/[\w[]|(?<![\w./@-])(localhost|127\.0\.0\.1|0\.0\.0\.0):\d+\b/gi;
/** Spaces, quotes, Markdown's bold and cell borders, and all but letters and digits outside ASCII. */
const END = /[\s"'`<>|\\]|\*\*|[^!-~\p{L}\p{M}\p{N}]/u;
/** Chinese, Japanese and Korean put no space between a host and the next word. */
const TEXT_AFTER_HOST = /^((?:https?:\/\/)?[^/?#]*[a-z\d])[\u3040-\ud7ff][^.]*$/i;
/** What begins a row that is no part of an address: a prompt, a bullet or a list's number. */
const NEW_LINE = /^[[(]|[$#%>]$|@.*:|^[-*]+$|^\d+[.)]$/;

export interface Found {
  text: string;
  range: IBufferRange;
}

/** The addresses that touch row `y`, counted from 0. Their ranges count from 1, as xterm.js wants. */
export function findLinks(buffer: IBuffer, cols: number, y: number): Found[] {
  // Coding agents wrap text themselves, so a row that is full to its last cell may go on as well.
  const mayGoOn = (row: number): boolean => {
    const next = buffer.getLine(row + 1);
    return (
      !!next &&
      (next.isWrapped ||
        !!buffer
          .getLine(row)
          ?.translateToString(false, cols - 1, cols)
          .trim())
    );
  };
  let [first, last] = [y, y];
  while (first > 0 && (y - first) * cols < REACH && mayGoOn(first - 1)) first--;
  while ((last - y) * cols < REACH && mayGoOn(last)) last++;

  let text = "";
  const places: { x: number; y: number }[] = [];
  /** Where in the text a row was last joined on although the terminal had not wrapped it. */
  let seam = -1;
  for (let row = first; row <= last; row++) {
    const line = buffer.getLine(row);
    let x = 0;
    if (line && row > first && !line.isWrapped) {
      const next = line.translateToString(false, 0, cols);
      const word = text.lastIndexOf(" ") + 1;
      if (continuesAddress(next, seam > word || text.includes("?", word))) {
        seam = text.length;
        x = next.search(/\S/);
      } else text += " ";
    }
    for (; x < cols; x++) {
      const cell = line?.getCell(x);
      if (!cell || cell.getWidth() === 0) continue;
      const characters = cell.getChars();
      // A wide character that does not fit leaves the last cell empty.
      if (
        !characters &&
        x === cols - 1 &&
        buffer
          .getLine(row + 1)
          ?.getCell(0)
          ?.getWidth() === 2
      )
        continue;
      text += characters || " ";
      while (places.length < text.length) places.push({ x: x + 1, y: row + 1 });
    }
  }

  const found: Found[] = [];
  let taken = 0;
  for (const { index, 1: localHost } of text.matchAll(START)) {
    if (index < taken) continue;
    const [word = ""] = text.slice(index).split(END, 1);
    // Its end is out of reach, and a part of an address leads somewhere else.
    if (index + word.length === text.length && mayGoOn(last)) break;
    const address = trim(word, text.charAt(index - 1));
    taken = index + address.length;
    const [start, end] = [places[index], places[taken - 1]];
    if (start && end && start.y <= y + 1 && end.y > y)
      found.push({ text: localHost ? `http://${address}` : address, range: { start, end } });
  }
  return found;
}

/**
 * Guesses whether `row` holds the rest of an address that filled the row above. A plain word
 * does only if it stands alone and the address `isLong`: it has a query, or was broken before.
 */
function continuesAddress(row: string, isLong: boolean): boolean {
  const [, word, after = ""] = /^ {0,8}(\S+)(.*)/.exec(row) ?? [];
  if (!word || word.search(START) === 0) return false;
  if (!after) return /[a-z\d]/i.test(word);
  if (NEW_LINE.test(word)) return false;
  return /[/&=%?#_]/.test(word) || (!after.trim() && (isLong || !/^\p{L}+\p{P}*$/u.test(word)));
}

/**
 * Takes off the sentence around an address: all from a bracket that it did not open, the last
 * punctuation, and the mark of emphasis that also stands `before` it.
 */
function trim(word: string, before: string): string {
  const address = word.replace(TEXT_AFTER_HOST, "$1");
  let end = 0;
  for (let depth = 0; end < address.length; end++) {
    if ("([{".includes(address.charAt(end))) depth++;
    if (")]}".includes(address.charAt(end)) && --depth < 0) break;
  }
  const trailing = ".,;:!?*([{" + ("_~".includes(before) ? before : "");
  while (trailing.includes(address.charAt(end - 1)) && end > 0) end--;
  return address.slice(0, end);
}
