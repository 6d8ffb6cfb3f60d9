// Decides which events are worth a notification: each once, and none that was seen or is old.
import { effect, type ReadonlySignal, untracked } from "@preact/signals-core";
import type { Terminal } from "../generated/protocol";
import { isAsleep } from "./agents";
import { Marks } from "./marks";
import type { KeyValueStore } from "./key-value-store";
import { needsInput } from "./status";

/** Time for a tab that shows the terminal to say so, and for a question that answers itself. */
const SETTLE_MS = 1000;

/** Shows a notification about `event`, and returns what takes it away. */
export type Announce = (terminal: Terminal, event: string) => () => void;

/** Names a call for input, or the end of an agent or its turn, the same in every tab and after every replay. */
export function eventOf(terminal: Terminal): string | null {
  const { id, incarnation, agent, state, status } = terminal;
  if (needsInput(terminal)) return `${id} asks ${status.since}`;
  if (!agent || isAsleep(terminal)) return null;
  if (state === "ended") return `${id} ended ${incarnation}`;
  // One that has only fallen quiet may be thinking.
  const saysSo = status.source !== "output" && status.source !== "input";
  return status.state === "idle" && saysSo ? `${id} idle ${status.since}` : null;
}

/** Where terminals are known from: a host's store, or what the relay says of a host. */
export interface TerminalSource {
  scene: ReadonlySignal<{ terminals: ReadonlyMap<string, Terminal> }>;
  allTerminals: ReadonlySignal<ReadonlyMap<string, Terminal> | null>;
  loading: ReadonlySignal<boolean>;
  signedIn: ReadonlySignal<boolean>;
}

export class Alerts {
  private readonly told: Marks;
  /** The events that stand, each with what ends its wait or takes its notification away. */
  private readonly standing = new Map<string, () => void>();
  /** The events of the first list, which happened before this page was there. */
  private readonly old = new Set<string>();
  private caughtUp = false;
  private readonly stopFollowing: () => void;

  constructor(
    private readonly source: TerminalSource,
    storage: KeyValueStore,
    /** The terminals that someone is looking at. */
    watched: ReadonlySignal<readonly string[]>,
    private readonly announce: Announce,
  ) {
    this.told = new Marks("told:", storage, source.allTerminals);
    this.stopFollowing = effect(() => {
      const [{ terminals }, seen] = [source.scene.value, watched.value];
      const [loading, signedIn] = [source.loading.value, source.signedIn.value];
      untracked(() => this.review(terminals.values(), seen));
      this.caughtUp = signedIn && (this.caughtUp || !loading);
    });
  }

  /** Takes its notifications away, and shows no more. */
  stop(): void {
    this.stopFollowing();
    this.told.stop();
    this.review([], []);
  }

  private review(terminals: Iterable<Terminal>, seen: readonly string[]): void {
    const unseen = new Set<string>();
    for (const terminal of terminals) {
      const event = eventOf(terminal);
      if (event === null) continue;
      if (seen.includes(terminal.id)) {
        this.told.set(terminal.id, event);
        continue;
      }
      unseen.add(event);
      if (this.standing.has(event)) continue;
      // Another tab may be about to announce it, so an old event is only passed over.
      if (!this.caughtUp) this.old.add(event);
      if (this.old.has(event)) continue;
      const timer = setTimeout(() => this.tell(terminal.id, event), SETTLE_MS);
      this.standing.set(event, () => clearTimeout(timer));
    }
    for (const [event, withdraw] of this.standing) {
      if (unseen.has(event)) continue;
      withdraw();
      this.standing.delete(event);
    }
  }

  private tell(id: string, event: string): void {
    const terminal = this.source.scene.peek().terminals.get(id);
    if (!terminal || this.told.has(id, event)) return;
    this.told.set(id, event);
    this.standing.set(event, this.announce(terminal, event));
  }
}
