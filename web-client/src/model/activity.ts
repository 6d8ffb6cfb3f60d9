// Which terminals have printed since this browser last showed them.
import { signal } from "@preact/signals-core";
import type { Resume } from "../generated/protocol";
import { readObject, type KeyValueStore } from "./key-value-store";
import type { Store } from "./store";

const SEEN = "seen";

function isAfter(a: Resume, b: Resume | undefined): boolean {
  if (a.incarnation === b?.incarnation) return a.offset > b.offset;
  return a.offset > 0 && a.incarnation > (b?.incarnation ?? 0);
}

export class Activity {
  readonly unread = signal<ReadonlySet<string>>(new Set());
  private latest: ReadonlyMap<string, Resume> = new Map();
  /** Null in a browser that has never asked: what was printed before then is not news to it. */
  private seen: Map<string, Resume> | null;
  private readonly shown = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly storage: KeyValueStore,
  ) {
    const stored = Object.entries(readObject(storage, SEEN)) as [string, Resume][];
    this.seen = storage.get(SEEN) === null ? null : new Map(stored);
  }

  show(id: string): void {
    this.shown.add(id);
    this.update();
  }

  /** `reached` is how far its pane had come. */
  hide(id: string, reached: Resume | null): void {
    this.shown.delete(id);
    if (reached) this.seen?.set(id, reached);
    this.update();
  }

  async ask(): Promise<void> {
    const { terminals } = await this.store.link.fetch("terminal.activity", {});
    this.latest = new Map(
      terminals.map(({ id, incarnation, offset }) => [id, { incarnation, offset }]),
    );
    this.seen ??= new Map(this.latest);
    this.update();
  }

  private update(): void {
    const { seen, latest, store } = this;
    if (!seen) return;
    for (const [id, now] of latest)
      if (this.shown.has(id) && isAfter(now, seen.get(id))) seen.set(id, now);
    this.unread.value = new Set(
      [...latest].flatMap(([id, now]) => (isAfter(now, seen.get(id)) ? id : [])),
    );
    // Only a whole list says which terminals are no more.
    if (store.loading.peek() || store.link.access.peek()?.terminal !== null) return;
    for (const id of seen.keys()) if (!store.scene.peek().terminals.has(id)) seen.delete(id);
    this.storage.set(SEEN, JSON.stringify(Object.fromEntries(seen)));
  }
}
