// Lets the pane that is typed into go first: meanwhile the others draw in batches, between the keys.
import type { Size } from "../link/frame";
import type { Screen } from "./stream";

/** Someone is taken to be typing for this long after a key. */
const TYPING_MS = 1000;
/** Ten frames a second still read as live, and leave most frames to the echo. */
const BATCH_MS = 100;
/** Time for a key's echo to come back over a near link and be painted. */
const ECHO_MS = 50;
/** A key that is held down leaves no gap, so no batch waits longer. */
const LONGEST_WAIT_MS = 250;

/** The page's last key, and the screen that it was meant for. */
export interface LastKey {
  screen: Screen | null;
  at: number;
}

interface Held {
  draw(): void;
  done(): void;
}

/** What it holds has not been credited, so the stream's window bounds it. */
export class PacedScreen implements Screen {
  private held: Held[] = [];
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly screen: Screen,
    private readonly lastKey: LastKey,
    private readonly now: () => number = () => performance.now(),
  ) {}

  write(data: Uint8Array, done: () => void): void {
    this.take({ draw: () => this.screen.write(data, done), done });
  }

  /** A snapshot replaces all that came before it, so what is held need never be drawn. */
  restore(size: Size, data: Uint8Array, done: () => void): void {
    for (const outdated of this.held.splice(0)) outdated.done();
    this.take({ draw: () => this.screen.restore(size, data, done), done });
  }

  typed(): void {
    Object.assign(this.lastKey, { screen: this, at: this.now() });
    this.flush();
  }

  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    for (const { draw } of this.held.splice(0)) draw();
  }

  private take(next: Held): void {
    this.held.push(next);
    const { screen, at } = this.lastKey;
    if (screen === this || this.now() - at > TYPING_MS) return this.flush();
    const latest = this.now() + LONGEST_WAIT_MS;
    this.timer ??= setTimeout(() => this.flushBetweenKeys(latest), BATCH_MS);
  }

  private flushBetweenKeys(latest: number): void {
    const wait = Math.min(this.lastKey.at + ECHO_MS, latest) - this.now();
    if (wait > 0) this.timer = setTimeout(() => this.flushBetweenKeys(latest), wait);
    else this.flush();
  }
}
