// Puts a snapshot on an xterm.js terminal, in order with the output around it, and scrolls it.
import type { IParser, Terminal } from "@xterm/xterm";
import { concat, type Size } from "../link/frame";
import { SEPARATE_EMOJI } from "./emoji";

/**
 * CAN ends whatever sequence or character was cut off. A full reset leaves the colours, so they follow.
 * Emoji are laid out as in the first release, until the snapshot says otherwise.
 */
const RESET = new TextEncoder().encode(
  `\x18\x1bc\x1b]104\x07\x1b]110\x07\x1b]111\x07\x1b]112\x07\x1b[?${SEPARATE_EMOJI}h`,
);

interface Writable {
  write(data: string | Uint8Array, done?: () => void): void;
  resize(cols: number, rows: number): void;
}

/**
 * For each reset of a colour, changed or not, xterm.js rewrites its style sheets, and the browser
 * restyles the whole page. A flood brings 30 snapshots a second, each with four such resets.
 */
export function skipIdleColourResets(parser: IParser): void {
  const [PALETTE, FOREGROUND, BACKGROUND, CURSOR, TO_RESET] = [4, 10, 11, 12, 100];
  const changed = new Set<number>();
  for (const code of [PALETTE, FOREGROUND, BACKGROUND, CURSOR]) {
    parser.registerOscHandler(code, () => {
      // One sequence can go on to set the colours that follow its own.
      for (const slot of code === PALETTE ? [code] : [FOREGROUND, BACKGROUND, CURSOR])
        changed.add(slot);
      return false;
    });
    parser.registerOscHandler(code + TO_RESET, (some) => !some && !changed.delete(code));
  }
}

export function restoreSnapshot(
  term: Writable,
  size: Size,
  data: Uint8Array,
  done: () => void,
): void {
  term.write("", () => term.resize(size.cols, size.rows));
  // In one write, so that no frame is painted between the reset and the content.
  term.write(concat([RESET, data]), done);
}

/** The private parts of xterm.js 6.0 that `scrollToRow` needs. */
interface Core {
  _bufferService: { scrollLines(by: number): void };
  _viewport?: { _sync(): void; scrollToLine(row: number, atOnce: boolean): void };
}

/** The public methods scroll by pixels from the scroll bar's position, which a new font outdates. */
export function scrollToRow(term: Terminal, row: number): void {
  const core = (term as unknown as { _core: Core })._core;
  core._bufferService.scrollLines(row - term.buffer.active.viewportY);
  core._viewport?._sync();
  core._viewport?.scrollToLine(term.buffer.active.viewportY, true);
}
