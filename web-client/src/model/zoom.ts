// Which tabs show only their focused pane.
import { signal } from "@preact/signals-core";
import type { ShownTab } from "./reconcile";

/** Reads and sets, as a signal does, whether the tab that is shown is zoomed. */
export class Zoom {
  private readonly tabs = signal<readonly string[]>([]);

  constructor(private readonly shown: () => ShownTab | undefined) {}

  get value(): boolean {
    const tab = this.shown();
    return !!tab && tab.terminals.length > 1 && this.tabs.value.includes(tab.id);
  }

  set value(zoomed: boolean) {
    const id = this.shown()?.id;
    const others = this.tabs.peek().filter((other) => other !== id);
    this.tabs.value = zoomed && id ? [...others, id] : others;
  }
}
