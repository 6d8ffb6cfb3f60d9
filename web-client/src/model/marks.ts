// One note for each terminal, which every tab of this browser shares and which goes with the terminal.
import { computed, type ReadonlySignal, signal } from "@preact/signals-core";
import type { KeyValueStore } from "./key-value-store";

export class Marks {
  private readonly changes = signal(0);
  /** Ends the clearing out, which would keep this alive for as long as the list is. */
  readonly stop: () => void;

  constructor(
    private readonly prefix: string,
    private readonly storage: KeyValueStore,
    /** Null while not all are known: only a whole list says which terminals are no more. */
    terminals: ReadonlySignal<ReadonlyMap<string, unknown> | null>,
  ) {
    this.stop = computed(() => terminals.value?.size).subscribe(() => {
      const listed = terminals.peek();
      if (!listed) return;
      for (const name of storage.names())
        if (name.startsWith(prefix) && !listed.has(name.slice(prefix.length))) storage.delete(name);
    });
  }

  has(id: string, mark: string): boolean {
    void this.changes.value;
    return this.storage.get(this.prefix + id) === mark;
  }

  set(id: string, mark: string): void {
    if (this.storage.get(this.prefix + id) === mark) return;
    this.storage.set(this.prefix + id, mark);
    this.changes.value = this.changes.peek() + 1;
  }
}
