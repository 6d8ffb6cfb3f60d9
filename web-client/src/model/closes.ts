// Closes that someone asked for. Each is written down first, and repeated until the server has it.
import { batch, computed, signal } from "@preact/signals-core";
import { QUEUED_CLOSE } from "../link/credentials";
import { hasCode } from "../link/error";
import type { Link } from "../link/link";
import { HOSTS_PREFIX, type KeyValueStore } from "./key-value-store";

/** An eighth of the calls that a socket may have unanswered. */
const AT_ONCE = 32;
const RETRY_MS = 2000;
/** Finished closes that are remembered, in case a list from before them still arrives. */
const REMEMBERED = 1024;

/** The other hosts for which `storage` holds a close. */
export function hostsWithCloses(storage: KeyValueStore): string[] {
  return storage.names().flatMap((name) => {
    const [host = "", rest] = name.slice(HOSTS_PREFIX.length).split("/");
    return name.startsWith(HOSTS_PREFIX) && rest?.startsWith(QUEUED_CLOSE) ? host : [];
  });
}

export class Closes {
  /**
   * Terminals that are never shown again. One of the page's own server is among them at once. One
   * of another host is only when that host has confirmed, since it may be away for days.
   */
  readonly ids = signal<ReadonlySet<string>>(new Set());
  /** The closes that the server has yet to confirm. */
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
    for (const id of ids) this.link.storage.set(QUEUED_CLOSE + id, "");
    this.sync();
  }

  /** Reads the storage, which another tab may have changed, and sends what is due. */
  sync(): void {
    const access = this.link.access.peek();
    const mayClose = (id: string): boolean =>
      !!access && !access.readOnly && (access.terminal ?? id) === id;
    const pending = this.link.storage
      .names()
      .flatMap((name) => (name.startsWith(QUEUED_CLOSE) ? name.slice(QUEUED_CLOSE.length) : []));
    if (!this.link.isRelayed) this.hide(pending);
    if (pending.join() !== this.pending.peek().join()) this.pending.value = pending;
    if (this.link.state.peek().phase !== "online") return;
    for (const id of pending) {
      if (this.inFlight.size < AT_ONCE && !this.inFlight.has(id) && mayClose(id))
        void this.send(id);
    }
  }

  private hide(ids: readonly string[]): void {
    const known = this.ids.peek();
    if (ids.some((id) => !known.has(id)))
      this.ids.value = new Set([...[...known].slice(-REMEMBERED), ...ids]);
  }

  private async send(id: string): Promise<void> {
    const { storage } = this.link;
    this.inFlight.add(id);
    try {
      await this.link.call("terminal.close", { id });
      this.hide([id]);
      storage.delete(QUEUED_CLOSE + id);
    } catch (error) {
      if (hasCode(error, "close_pending")) this.report(error);
      if (hasCode(error, "close_pending", "not_found")) this.hide([id]);
      if (hasCode(error, "close_pending", "not_found", "invalid_params"))
        storage.delete(QUEUED_CLOSE + id);
      else if (!hasCode(error, "disconnected"))
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
    this.inFlight.delete(id);
    this.sync();
  }
}
