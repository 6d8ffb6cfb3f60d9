// Puts a snapshot on an xterm.js terminal, in order with the output around it.
import { concat, type Size } from "../link/frame";

/** CAN ends whatever sequence or character was cut off. A full reset leaves the colours, so they follow. */
const RESET = new TextEncoder().encode("\x18\x1bc\x1b]104\x07\x1b]110\x07\x1b]111\x07\x1b]112\x07");

interface Writable {
  write(data: string | Uint8Array, done?: () => void): void;
  resize(cols: number, rows: number): void;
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
