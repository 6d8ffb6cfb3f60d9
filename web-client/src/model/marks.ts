// One note for each terminal, which every tab of this browser shares and which goes with the terminal.
import { computed, signal } from "@preact/signals-core";
import type { KeyValueStore } from "./key-value-store";
import type { Store } from "./store";

export class Marks {
  private readonly changes = signal(0);

  constructor(
    private readonly prefix: string,
    private readonly storage: KeyValueStore,
    store: Store,
  ) {
    // Only a whole list says which terminals are no more.
    const listed = computed(() =>
      store.loading.value || store.link.access.value?.terminal !== null
        ? null
        : store.replica.value.terminals.size,
    );
    listed.subscribe((count) => {
      const { terminals } = store.replica.peek();
      for (const name of count === null ? [] : storage.names())
        if (name.startsWith(prefix) && !terminals.has(name.slice(prefix.length)))
          storage.delete(name);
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
