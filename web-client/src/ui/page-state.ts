// The state of the page's own furniture, which is one however many hosts it shows.
import { computed, type ReadonlySignal, signal } from "@preact/signals";
import type { ComponentChild } from "preact";
import type { KeyValueStore } from "../model/key-value-store";
import type { LastKey } from "../model/pacing";
import { Settings } from "../model/settings";
import type { Scheme } from "../terminal/themes";
import type { TypeAhead } from "../terminal/type-ahead";
import type { App } from "./app";

function media(query: string): ReadonlySignal<boolean> {
  const list = matchMedia(query);
  const matches = signal(list.matches);
  list.addEventListener("change", () => (matches.value = list.matches));
  return matches;
}

export class PageState {
  readonly settings: Settings;
  readonly lastKey: LastKey = { screen: null, at: -Infinity };
  /** False while the browser shows another tab. */
  readonly inSight = signal(!document.hidden);
  /** False while another window has the keyboard. */
  readonly inFront = signal(document.hasFocus());
  /** One pane at a time, with the sidebar as a drawer. */
  readonly narrow = media("(max-width: 720px), (max-height: 480px) and (pointer: coarse)");
  readonly touch = media("(pointer: coarse)");
  private readonly prefersLight = media("(prefers-color-scheme: light)");
  readonly scheme = computed<Scheme>(() => {
    const { theme } = this.settings.current.value;
    return theme === "system" ? (this.prefersLight.value ? "light" : "dark") : theme;
  });

  /** The one open dialog, with the app of the host that it acts on. */
  readonly dialog = signal<{ app: App; content: ComponentChild } | null>(null);
  readonly drawer = signal(false);
  /** Rises whenever the keyboard should go back to the focused terminal. */
  readonly focusRequests = signal(0);
  /** Takes the keys until the terminal that was asked for last has opened, or one goes elsewhere. */
  readonly opening = signal<TypeAhead | null>(null);
  /** The element that the panes fill. */
  stage: HTMLElement | null = null;
  /** When a key, a touch or the mouse was last heard. */
  activeAt = Date.now();

  constructor(
    /** Outlasts the browser. */
    readonly device: KeyValueStore,
    /** Lasts as long as the browser's tab. */
    readonly visit: KeyValueStore,
    /** The page's own address, ending in a slash. */
    readonly base: URL,
  ) {
    this.settings = new Settings(device, this.narrow.peek() ? 12 : 14);
    addEventListener("focus", () => (this.inFront.value = true));
    addEventListener("blur", () => (this.inFront.value = false));
    document.addEventListener("visibilitychange", () => (this.inSight.value = !document.hidden));
    for (const name of ["keydown", "pointerdown", "pointermove", "focus"])
      addEventListener(name, () => (this.activeAt = Date.now()), { capture: true, passive: true });
  }
}

/** One app's way to the page's dialog. It reads whichever is open, and what it opens is that app's. */
export class DialogSlot {
  constructor(private readonly app: App) {}

  get value(): ComponentChild {
    return this.app.shared.dialog.value?.content ?? null;
  }

  set value(content: ComponentChild) {
    this.app.shared.dialog.value = content ? { app: this.app, content } : null;
  }

  peek(): ComponentChild {
    return this.app.shared.dialog.peek()?.content ?? null;
  }
}
