// The hosts that the page's own server relays to, as it last described them. It takes no socket to any.
import { batch, computed, effect, signal } from "@preact/signals-core";
import type { Hosts, HostSummary } from "../generated/protocol";
import type { Connection } from "../link/connection";
import { hasCode } from "../link/error";
import type { Store } from "./store";

/** After a call that failed although the link stands, as when the server is busy. */
const RETRY_MS = 2000;
/** Between an answer and the next question, so that a hundred busy hosts redraw the page only so often. */
const PAUSE_MS = 200;

export class HostList {
  /** By name, in the server's order. One that has not changed stays the same object. */
  readonly summaries = signal<ReadonlyMap<string, HostSummary>>(new Map());
  /** The name of the page's own server. Null until it has answered. */
  readonly ownName = signal<string | null>(null);
  /** Why the server could not read or discover its hosts. */
  readonly problem = signal<string | null>(null);
  /** Whether the server has answered, be it with an error. */
  readonly isKnown = signal(false);
  readonly isEmpty = computed(() => this.summaries.value.size === 0);

  /** `home` is the store of the page's own server. Only a full token asks. */
  constructor(home: Store) {
    home.link.onLoginEnd(() => this.take(null));
    effect(() => {
      const { connection } = home.link;
      return connection && home.owner.value ? this.follow(connection) : undefined;
    });
  }

  /** Waits for one change after another, until the result is called. */
  private follow(connection: Connection): () => void {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let stopped = false;
    const ask = (after?: string): void =>
      void connection.call("host.list", { after }).then(
        (answer) => {
          if (stopped) return;
          this.take(answer);
          timer = setTimeout(ask, PAUSE_MS, answer.version);
        },
        (error: unknown) => {
          if (stopped) return;
          this.isKnown.value = true;
          if (!hasCode(error, "method_not_found", "forbidden"))
            timer = setTimeout(ask, RETRY_MS, after);
        },
      );
    ask();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }

  private take(answer: Hosts | null): void {
    const known = new Map(this.summaries.peek());
    for (const host of answer?.hosts ?? []) known.set(host.name, host);
    const listed = (answer?.names ?? []).flatMap((name) => known.get(name) ?? []);
    batch(() => {
      if (known.size > 0) this.summaries.value = new Map(listed.map((host) => [host.name, host]));
      this.isKnown.value = answer !== null;
      this.ownName.value = answer?.name ?? null;
      this.problem.value = answer?.problem ?? null;
    });
  }
}
