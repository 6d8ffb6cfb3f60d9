// The server's figures, asked for while somebody is looking, with a few minutes of their past.
import { computed, signal } from "@preact/signals-core";
import type { Stats } from "../generated/protocol";
import type { Link } from "../link/link";

/** How far back the charts go. */
export const SPAN_MS = 180_000;

export interface Sample {
  at: number;
  stats: Stats;
}

export class Health {
  readonly samples = signal<readonly Sample[]>([]);
  readonly latest = computed(() => this.samples.value.at(-1)?.stats);
  private asking = false;

  constructor(private readonly link: Link) {}

  /** Asks now and at every interval, until the result is called. */
  watch(intervalMs: number): () => void {
    void this.ask();
    const timer = setInterval(() => void this.ask(), intervalMs);
    return () => clearInterval(timer);
  }

  private async ask(): Promise<void> {
    if (this.asking) return;
    this.asking = true;
    // A failure leaves a gap in the charts; the state of the link says why.
    const stats = await this.link.call("server.stats", {}).catch(() => null);
    this.asking = false;
    const at = Date.now();
    if (stats)
      this.samples.value = [
        ...this.samples.peek().filter((old) => at - old.at < SPAN_MS),
        { at, stats },
      ];
  }
}
