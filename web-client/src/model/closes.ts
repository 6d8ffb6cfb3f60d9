// Closes that someone asked for. Each is written down first, and repeated until the server has it.
import { batch, computed, signal } from "@preact/signals-core";
import { QUEUED_CLOSE } from "../link/credentials";
import { hasCode } from "../link/error";
import type { Link } from "../link/link";

/** An eighth of the calls that a socket may have unanswered. */
const AT_ONCE = 32;
const RETRY_MS = 2000;
/** Finished closes that are remembered, in case a list from before them still arrives. */
const REMEMBERED = 1024;

export class Closes {
  /** Terminals that are never shown again. */
  readonly ids = signal<ReadonlySet<string>>(new Set());
  /** Those of them that the server has yet to confirm. */
  readonly pending = signal<readonly string[]>([]);
  private readonly inFlight = new Set<string>();

  constructor(
    private readonly link: Link,
    private readonly report: (error: unknown) => void,
  ) {
    link.state.subscribe(() => this.sync());
    // The closes that went with the token were never made, so their terminals show again.
    computed(() => link.access.value?.id).subscribe(() =>
      batch(() => {
        this.ids.value = new Set();
        this.sync();
      }),
    );
  }

  add(ids: readonly string[]): void {
    if (!this.link.access.peek()) return;
    // One entry each, so that two tabs of a browser cannot overwrite one another's.
    for (const id of ids) this.link.credentials.storage.set(QUEUED_CLOSE + id, "");
    this.sync();
  }

  /** Reads the storage, which another tab may have changed, and sends what is due. */
  sync(): void {
    const access = this.link.access.peek();
    const mayClose = (id: string): boolean =>
      !!access && !access.readOnly && (access.terminal ?? id) === id;
    const pending = this.link.credentials.storage
      .names()
      .flatMap((name) => (name.startsWith(QUEUED_CLOSE) ? name.slice(QUEUED_CLOSE.length) : []));
    const known = this.ids.peek();
    if (pending.some((id) => !known.has(id))) {
      this.ids.value = new Set([...[...known].slice(-REMEMBERED), ...pending]);
    }
    this.pending.value = pending;
    if (this.link.state.peek().phase !== "online") return;
    for (const id of pending) {
      if (this.inFlight.size < AT_ONCE && !this.inFlight.has(id) && mayClose(id))
        void this.send(id);
    }
  }

  private async send(id: string): Promise<void> {
    const { storage } = this.link.credentials;
    this.inFlight.add(id);
    try {
      await this.link.call("terminal.close", { id });
      storage.delete(QUEUED_CLOSE + id);
    } catch (error) {
      if (hasCode(error, "close_pending")) this.report(error);
      if (hasCode(error, "close_pending", "not_found", "invalid_params"))
        storage.delete(QUEUED_CLOSE + id);
      else if (!hasCode(error, "disconnected"))
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
    this.inFlight.delete(id);
    this.sync();
  }
}
