// Typed bytes, numbered and kept until the terminal has taken them, so that each arrives once.
import { FRAME_DATA_BYTES, INPUT_WINDOW } from "../generated/protocol";
import { concat } from "../link/frame";

/** More than anyone means to paste into a terminal. */
export const OUTBOX_BYTES = 16 << 20;

export class Outbox {
  private bytes: Uint8Array = new Uint8Array();
  /** The number of `bytes[0]`. */
  private acknowledged = 0;
  /** The number of the first byte that the current stream has not carried. */
  private sent = 0;

  get length(): number {
    return this.bytes.length;
  }

  /** Takes all of it, or none. */
  push(data: Uint8Array): boolean {
    if (this.bytes.length + data.length > OUTBOX_BYTES) return false;
    this.bytes = concat([this.bytes, data]);
    return true;
  }

  /** The next frame's worth that the window has room for. */
  take(): { seq: number; data: Uint8Array } | null {
    const seq = this.sent;
    const from = seq - this.acknowledged;
    const data = this.bytes.subarray(from, Math.min(from + FRAME_DATA_BYTES, INPUT_WINDOW));
    this.sent += data.length;
    return data.length > 0 ? { seq, data } : null;
  }

  acknowledge(seq: number): void {
    if (seq <= this.acknowledged) return;
    const rest = this.bytes.subarray(seq - this.acknowledged);
    // An empty view would keep a whole paste in memory.
    this.bytes = rest.length > 0 ? rest : new Uint8Array();
    this.acknowledged = seq;
    this.sent = Math.max(this.sent, seq);
  }

  /** A new stream goes on from `seq`. False if the terminal has forgotten us, and bytes were dropped. */
  rewind(seq: number): boolean {
    const forgotten = seq < this.acknowledged;
    const lost = forgotten && this.bytes.length > 0;
    if (forgotten) this.bytes = new Uint8Array();
    else this.acknowledge(seq);
    this.acknowledged = this.sent = seq;
    return !lost;
  }
}
