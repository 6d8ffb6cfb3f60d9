// Typed bytes, numbered and kept until the terminal has taken them, so that each arrives once.
import { FRAME_DATA_BYTES, INPUT_WINDOW } from "../generated/protocol";
import { concat } from "../link/frame";
import { lastKey } from "./last-key";

/** More than anyone means to paste into a terminal. */
export const OUTBOX_BYTES = 16 << 20;

/** Keys that waited longer were meant for a screen that may have changed, so they are not typed. */
export const HELD_INPUT_MS = 60_000;

const ENTER = 0x0d;
const ESCAPE = 0x1b;
const INTERRUPT = 0x03;

/**
 * Keys that expire together, since the end of a command can do harm without its beginning. A line
 * ends with Enter, Ctrl+C or a pause of `HELD_INPUT_MS`.
 */
interface Line {
  /** The number of its first byte. */
  start: number;
  /** When its last key was typed. */
  typedAt: number;
}

function endsLine(bytes: Uint8Array): boolean {
  return [ENTER, INTERRUPT].includes(lastKey(bytes) ?? ENTER);
}

function startsWithEnter(data: Uint8Array): boolean {
  return data[0] === ENTER || (data[0] === ESCAPE && lastKey(data) === ENTER);
}

export class Outbox {
  private bytes: Uint8Array = new Uint8Array();
  /** The number of `bytes[0]`. */
  private acknowledged = 0;
  /** The number of the first byte that the current stream has not carried. */
  private sent = 0;
  /** The number of the first byte that no stream has carried. */
  private neverSent = 0;
  /** The lines of `bytes`, oldest first. The beginning of the first may have been acknowledged. */
  private lines: Line[] = [];
  /** Whether the terminal has taken the beginning of a line, and not its end. */
  private isMidLine = false;

  get length(): number {
    return this.bytes.length;
  }

  /** The number of the next byte to be typed. */
  get end(): number {
    return this.acknowledged + this.bytes.length;
  }

  /** Takes all of it, or none. */
  push(data: Uint8Array, now = Date.now()): boolean {
    if (this.bytes.length + data.length > OUTBOX_BYTES) return false;
    const open = endsLine(this.bytes) ? undefined : this.lines.at(-1);
    if (open && now - open.typedAt <= HELD_INPUT_MS) open.typedAt = now;
    // An Enter expires with its text. Alone, it would confirm whatever the screen now asks.
    else if (!open || !startsWithEnter(data)) this.lines.push({ start: this.end, typedAt: now });
    this.bytes = concat([this.bytes, data]);
    return true;
  }

  /**
   * This outbox if no line has expired. Otherwise a new one, numbered from 0, with the later lines
   * of which nothing was sent: under new numbers, what did arrive would arrive twice. None is kept
   * if the terminal holds half a line, which the next one would complete to another command.
   */
  withoutExpired(now: number): Outbox {
    const isFresh = (line: Line): boolean => now - line.typedAt <= HELD_INPUT_MS;
    if (this.lines.every(isFresh)) return this;
    const rest = new Outbox();
    rest.isMidLine = this.isMidLine;
    if (this.isMidLine) return rest;
    const kept = this.lines.filter((line) => isFresh(line) && line.start >= this.neverSent);
    const from = kept[0]?.start ?? Infinity;
    rest.bytes = this.bytes.slice(from - this.acknowledged);
    rest.lines = kept.map((line) => ({ ...line, start: line.start - from }));
    return rest;
  }

  /** The next frame's worth that the window has room for. */
  take(): { seq: number; data: Uint8Array } | null {
    const seq = this.sent;
    const from = seq - this.acknowledged;
    const data = this.bytes.subarray(from, Math.min(from + FRAME_DATA_BYTES, INPUT_WINDOW));
    this.sent += data.length;
    this.neverSent = Math.max(this.neverSent, this.sent);
    return data.length > 0 ? { seq, data } : null;
  }

  acknowledge(seq: number): void {
    if (seq <= this.acknowledged) return;
    this.isMidLine = !endsLine(this.bytes.subarray(0, seq - this.acknowledged));
    const rest = this.bytes.subarray(seq - this.acknowledged);
    // An empty view would keep a whole paste in memory.
    this.bytes = rest.length > 0 ? rest : new Uint8Array();
    this.acknowledged = seq;
    this.sent = Math.max(this.sent, seq);
    this.lines = this.lines.filter(
      (_, at) => (this.lines[at + 1]?.start ?? seq + rest.length) > seq,
    );
  }

  /** A new stream goes on from `seq`. False if the terminal has forgotten us, and bytes were dropped. */
  rewind(seq: number): boolean {
    const forgotten = seq < this.acknowledged;
    const lost = forgotten && this.bytes.length > 0;
    if (forgotten) {
      this.bytes = new Uint8Array();
      this.lines = [];
      this.neverSent = seq;
    } else this.acknowledge(seq);
    this.acknowledged = this.sent = seq;
    return !lost;
  }
}
