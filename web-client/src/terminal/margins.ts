// Left and right margins (DECSLRM), by the rules of `worker/screen/src/terminal/margins.rs`.
// Without margins, each replaced method does what it did before.
import type { Emulator } from "./emulation";
import {
  type Action,
  type Cell,
  type Core,
  type Margins,
  type Params,
  type Row,
  watchMode,
} from "./internals";
import { widthOf } from "./width";

const SIDE_MARGINS = 69;
/** Berth's own mode, with which a snapshot restores a wrap that is pending between margins. */
const PENDING_WRAP = 23786;

/** Wraps printing, so it comes after every other correction. */
export function installMargins(term: Emulator, core: Core): void {
  const input = core._inputHandler;
  /** A cell to copy through. */
  const scratch = term.buffer.active.getNullCell() as Cell;
  const row = (y: number): Row => core.buffer.lines.get(core.buffer.ybase + y);
  const countOf = (params: Params): number => params.params[0] || 1;
  const isBetween = ({ left, right }: Margins): boolean => {
    const x = Math.min(core.buffer.x, term.cols - 1);
    return x >= left && x < right;
  };
  const isInside = (margins: Margins): boolean => {
    const { y, scrollTop, scrollBottom } = core.buffer;
    return isBetween(margins) && y >= scrollTop && y <= scrollBottom;
  };

  /** While there are margins, `action` runs in place of the method, which it gets as `usual`. */
  const replace = (
    name: Action,
    action: (margins: Margins, params: Params, usual: () => void) => void,
  ): void => {
    const usual = input[name].bind(input);
    input[name] = (params: Params): boolean => {
      if (!core.berthMargins) return usual(params);
      action(core.berthMargins, params, () => usual(params));
      return true;
    };
  };

  /** Blanks a wide character if column `x` falls between its halves. */
  const split = (y: number, x: number): void => {
    if (x >= term.cols || row(y).getWidth(x) !== 0) return;
    for (const half of [x - 1, x]) row(y).setCellFromCodepoint(half, 0, 1, input._eraseAttrData());
  };

  /** Copies a cell, or erases it if its source is null. */
  const copy = (y: number, x: number, source: Row | null, sourceX: number): void => {
    if (source) row(y).setCell(x, source.loadCell(sourceX, scratch));
    else row(y).setCellFromCodepoint(x, 0, 1, input._eraseAttrData());
  };

  /** Moves the cells from `left` to before `right` in row `y` left `by` columns, or right if negative. */
  const shift = (y: number, left: number, right: number, by: number): void => {
    const count = Math.min(Math.abs(by), right - left);
    for (const x of [right, left, by > 0 ? left + count : right - count]) split(y, x);
    for (let step = 0; step < right - left; step++) {
      const x = by > 0 ? left + step : right - 1 - step;
      copy(y, x, step + count < right - left ? row(y) : null, x + by);
    }
    input._dirtyRowTracker.markDirty(y);
  };

  /** Moves what is between the margins, from row `top` down, up `by` rows, or down if negative. */
  const scroll = ({ left, right }: Margins, top: number, by: number): void => {
    const bottom = core.buffer.scrollBottom;
    for (let y = top; y <= bottom; y++) {
      split(y, left);
      split(y, right);
      row(y).isWrapped = false;
      input._dirtyRowTracker.markDirty(y);
    }
    for (let step = 0; step <= bottom - top; step++) {
      const y = by > 0 ? top + step : bottom - step;
      const source = y + by >= top && y + by <= bottom ? row(y + by) : null;
      for (let x = left; x < right; x++) copy(y, x, source, x);
    }
  };

  /** Goes down a row, or scrolls at the bottom margin. Tells whether the cursor moved. */
  const stepDown = (margins: Margins): boolean => {
    const { buffer } = core;
    const moves = buffer.y !== buffer.scrollBottom && buffer.y + 1 < term.rows;
    if (moves) buffer.y++;
    else if (buffer.y === buffer.scrollBottom && isBetween(margins))
      scroll(margins, buffer.scrollTop, 1);
    return moves;
  };

  /** Makes a move along the row, which stops at a margin that it would cross outwards. */
  const stopAtMargins = (margins: Margins, move: () => void): void => {
    const { buffer } = core;
    const from = buffer.x;
    move();
    margins.isWrapPending = false;
    if (from >= margins.left) buffer.x = Math.max(buffer.x, margins.left);
    if (from < margins.right) buffer.x = Math.min(buffer.x, margins.right - 1);
  };

  // Setting and removing margins. A reset removes them too, and a resize comes with a reset.
  watchMode(core, SIDE_MARGINS, (isOn) => {
    core.berthAllowsMargins = isOn;
    if (!isOn) core.berthMargins = undefined;
  });
  watchMode(core, PENDING_WRAP, (isOn) => {
    const { buffer, berthMargins: margins } = core;
    if (!isOn || !margins) return;
    if (buffer.x + 1 === term.cols) buffer.x++;
    else if (buffer.x + 1 === margins.right) margins.isWrapPending = true;
  });
  input._parser.registerCsiHandler({ final: "s" }, (params) => {
    if (!core.berthAllowsMargins) return false;
    const left = countOf(params) - 1;
    const right = Math.min((params.length > 1 && params.params[1]) || term.cols, term.cols);
    if (left + 1 < right) {
      core.berthMargins =
        right - left < term.cols ? { left, right, isWrapPending: false } : undefined;
      input._setCursor(0, 0);
    }
    return true;
  });

  // Moving the cursor.
  const restrictCursor = input._restrictCursor.bind(input);
  input._restrictCursor = (lastColumn) => {
    restrictCursor(lastColumn);
    const { buffer, berthMargins: margins } = core;
    if (!margins) return;
    margins.isWrapPending = false;
    if (!core.coreService.decPrivateModes.origin) return;
    const last = margins.right === term.cols ? term.cols : margins.right - 1;
    buffer.x = Math.max(margins.left, Math.min(buffer.x, last));
  };
  for (const name of [
    "carriageReturn",
    "backspace",
    "tab",
    "cursorForward",
    "cursorBackward",
    "hPositionRelative",
    "cursorForwardTab",
  ] as const)
    replace(name, (margins, _, usual) => stopAtMargins(margins, usual));
  replace("cursorBackwardTab", (margins, _, usual) => {
    if (core.coreService.decPrivateModes.origin) return stopAtMargins(margins, usual);
    usual();
    margins.isWrapPending = false;
  });
  for (const [name, move] of [
    ["nextLine", "index"],
    ["cursorNextLine", "cursorDown"],
    ["cursorPrecedingLine", "cursorUp"],
  ] as const)
    replace(name, (_, params) => input[move](params) && input.carriageReturn(params));

  // Scrolling and shifting.
  replace("lineFeed", (margins) => {
    const { buffer } = core;
    const x = term.options.convertEol ? 0 : Math.min(buffer.x, term.cols - 1);
    stopAtMargins(margins, () => (buffer.x = x));
    if (stepDown(margins)) row(buffer.y).isWrapped = false;
  });
  replace("index", (margins) => {
    input._restrictCursor();
    stepDown(margins);
  });
  replace("reverseIndex", (margins, _, usual) => {
    input._restrictCursor();
    if (core.buffer.y !== core.buffer.scrollTop) usual();
    else if (isBetween(margins)) scroll(margins, core.buffer.y, -1);
  });
  for (const [sign, region, lines, characters, columns, sideways] of [
    [1, "scrollUp", "deleteLines", "deleteChars", "deleteColumns", "scrollLeft"],
    [-1, "scrollDown", "insertLines", "insertChars", "insertColumns", "scrollRight"],
  ] as const) {
    replace(region, (margins, params) =>
      scroll(margins, core.buffer.scrollTop, sign * countOf(params)),
    );
    replace(lines, (margins, params) => {
      input._restrictCursor();
      if (!isInside(margins)) return;
      core.buffer.x = margins.left;
      scroll(margins, core.buffer.y, sign * countOf(params));
    });
    replace(characters, (margins, params) => {
      input._restrictCursor();
      if (isBetween(margins))
        shift(core.buffer.y, core.buffer.x, margins.right, sign * countOf(params));
    });
    for (const name of [columns, sideways])
      replace(name, (margins, params) => {
        const { x, scrollTop, scrollBottom } = core.buffer;
        const start = name === columns && x < term.cols ? x : margins.left;
        for (let y = scrollTop; y <= scrollBottom && isInside(margins); y++) {
          shift(y, start, margins.right, sign * countOf(params));
          row(y).isWrapped = false;
        }
      });
  }

  // Printing.
  const print = input.print.bind(input);
  const printOne = (margins: Margins, text: Uint32Array, at: number): void => {
    const { buffer, coreService } = core;
    const { modes, decPrivateModes } = coreService;
    const width = widthOf(text[at] ?? 0);
    let end = buffer.x < margins.right || margins.isWrapPending ? margins.right : term.cols;
    if (margins.isWrapPending) buffer.x = end;
    if (width > 0 && buffer.x + width > end) {
      if (decPrivateModes.wraparound) {
        buffer.x = margins.left;
        end = margins.right;
        stepDown(margins);
      } else buffer.x = end - width;
    }
    const inserts = modes.insertMode;
    if (inserts && width > 0) shift(buffer.y, buffer.x, end, -width);
    const wraps = decPrivateModes.wraparound;
    modes.insertMode = decPrivateModes.wraparound = false;
    print(text, at, at + 1);
    modes.insertMode = inserts;
    decPrivateModes.wraparound = wraps;

    margins.isWrapPending = end < term.cols && buffer.x >= end;
    if (margins.isWrapPending) {
      // An emoji has grown across the margin, and REP could not find it.
      if (buffer.x > end) input._parser.precedingJoinState = 0;
      buffer.x = end - 1;
    }
    if (decPrivateModes.origin) buffer.x = Math.max(buffer.x, margins.left);
  };
  input.print = (text, start, end) => {
    if (!core.berthMargins) return print(text, start, end);
    for (let at = start; at < end; at++) printOne(core.berthMargins, text, at);
  };
  replace("repeatPrecedingCharacter", (margins, _, usual) => {
    // REP reads the character before the cursor.
    if (margins.isWrapPending) core.buffer.x++;
    usual();
    if (margins.isWrapPending) core.buffer.x = margins.right - 1;
  });
}
