// Keeps the latest rows in sight when a terminal is taller than the room that shows it.
import { signal } from "@preact/signals-core";
import type { Terminal } from "@xterm/xterm";
import type { Box } from "./metrics";

/** A cursor further than this below the text has been parked there, and waits at no prompt. */
const PROMPT_GAP_ROWS = 2;

export class Pan {
  /** Someone has panned away from the latest rows, so output leaves the pan alone. */
  readonly away = signal(false);
  /** The size of a cell in pixels, or null while the whole terminal fits. */
  private cell: Box | null = null;
  /** Where `follow` last put the host. */
  private top = 0;

  constructor(
    private readonly host: HTMLElement,
    private readonly term: Terminal,
  ) {
    host.addEventListener("scroll", () => {
      const row = this.cell?.height ?? Infinity;
      const moved = host.scrollTop - Math.min(this.top, this.limit);
      const pastCursor = host.scrollTop > term.buffer.active.cursorY * row;
      this.away.value = moved < -row || (moved > row && pastCursor);
    });
    // As for a finger, the pan comes before the history. The browser pans if xterm.js gets no event.
    const onWheel = (event: WheelEvent): void => {
      if (!this.cell) return;
      const { viewportY, baseY } = term.buffer.active;
      const left = event.deltaY < 0 ? host.scrollTop : this.limit - host.scrollTop;
      if (viewportY === baseY && left >= 1) event.stopPropagation();
    };
    host.addEventListener("wheel", onWheel, { capture: true, passive: true });
  }

  /** The room, the font or the terminal's size has changed. */
  fit(cell: Box | null): void {
    this.cell = cell;
    if (cell) this.follow();
    else this.away.value = false;
  }

  /** Shows the last row of text, and the cursor's row if both do not fit. */
  follow(): void {
    const { host, cell } = this;
    const buffer = this.term.buffer.active;
    const { cursorY, baseY, viewportY } = buffer;
    if (!cell || this.away.peek() || viewportY < baseY) return;
    let last = this.term.rows - 1;
    while (
      last > 0 &&
      !buffer
        .getLine(baseY + last)
        ?.translateToString()
        .trim()
    )
      last--;
    if (cursorY <= last + PROMPT_GAP_ROWS) last = Math.max(last, cursorY);
    host.scrollTop = Math.min((last + 1) * cell.height - host.clientHeight, cursorY * cell.height);
    this.top = host.scrollTop;
  }

  /** Goes back to following. */
  resume(): void {
    this.away.value = false;
    this.follow();
  }

  /** Pans to a cell of the viewport, if it is out of sight. */
  reveal(x: number, y: number): void {
    const { host, cell } = this;
    if (!cell) return;
    const centred = (at: number, start: number, length: number): number =>
      at < start || at + cell.height > start + length ? at - length / 2 : start;
    host.scrollLeft = centred(x * cell.width, host.scrollLeft, host.clientWidth);
    host.scrollTop = centred(y * cell.height, host.scrollTop, host.clientHeight);
    // Before the scroll event says so, or the next frame would pan back.
    if (host.scrollTop !== this.top) this.away.value = true;
  }

  private get limit(): number {
    return this.host.scrollHeight - this.host.clientHeight;
  }
}
