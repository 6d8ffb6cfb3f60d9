// The server's figures, asked for while somebody is looking, with a few minutes of their past.
import { computed, signal } from "@preact/signals-core";
import type { Consumption, Stats } from "../generated/protocol";
import type { Link } from "../link/link";

/** How far back the charts go. */
export const SPAN_MS = 180_000;

export interface Sample {
  at: number;
  stats: Stats;
  usage: ReadonlyMap<string, Consumption>;
}

export class Health {
  readonly samples = signal<readonly Sample[]>([]);
  readonly latest = computed(() => this.samples.value.at(-1)?.stats);

  readonly usage = signal<ReadonlyMap<string, Consumption>>(new Map());

  constructor(private readonly link: Link) {}

  /** Apart from the other figures, which must come even when this does not. */
  async askUsage(): Promise<void> {
    const { terminals } = await this.link.fetch("terminal.usage", {});
    this.usage.value = new Map(terminals.map((terminal) => [terminal.id, terminal]));
  }

  async ask(): Promise<void> {
    const stats = await this.link.call("server.stats", {});
    const at = Date.now();
    this.samples.value = [
      ...this.samples.peek().filter((old) => at - old.at < SPAN_MS),
      { at, stats, usage: this.usage.peek() },
    ];
  }
}
