// How many bytes may be on their way to the server: what it acknowledged during the last round trip
// and a moment more. That keeps a slow link's queue short, and grows on a fast one.

/** A receiver acknowledges whenever its count passes a multiple of this. */
const ACK_BYTES = 2048;
/** What a ping may wait in each direction, on top of the round trip. */
const QUEUE_MS = 200;
/** A quarter of a second at 50 KB/s. */
const MIN_BYTES = 12 * 1024;
/** 40 MB/s over a round trip of 100 ms. */
const MAX_BYTES = 4 << 20;
/** A longer round trip is a page or a server that was busy. */
const MAX_ROUND_TRIP_MS = 1000;

/** Whether a message that takes the count from `before` to `after` is acknowledged at once. */
export function needsAck(before: number, after: number): boolean {
  return Math.floor(after / ACK_BYTES) > Math.floor(before / ACK_BYTES);
}

export class SendWindow {
  private sent = 0;
  private acknowledged = 0;
  /** Recent acknowledgements, oldest first: when each came, and the count before it. */
  private readonly history: { at: number; before: number }[] = [];
  /** The message that is being timed: the count after it, and when it was sent. */
  private timed: { end: number; at: number } | null = null;
  /** The shortest so far, which is the one that waited in no queue. */
  private roundTripMs: number | null = null;

  get inFlight(): number {
    return this.sent - this.acknowledged;
  }

  size(now: number): number {
    const oldest = now - (this.roundTripMs ?? 0) - QUEUE_MS;
    while (this.history[0] && this.history[0].at < oldest) this.history.shift();
    const delivered = this.acknowledged - (this.history[0]?.before ?? this.acknowledged);
    return Math.min(Math.max(delivered, MIN_BYTES), MAX_BYTES);
  }

  handleSent(bytes: number, now: number): void {
    if (needsAck(this.sent, this.sent + bytes)) this.timed ??= { end: this.sent + bytes, at: now };
    this.sent += bytes;
  }

  handleAck(received: number, now: number): void {
    if (this.timed && this.timed.end <= received) {
      this.roundTripMs = Math.min(now - this.timed.at, this.roundTripMs ?? MAX_ROUND_TRIP_MS);
      this.timed = null;
    }
    this.history.push({ at: now, before: this.acknowledged });
    this.acknowledged = Math.min(received, this.sent);
  }
}
