// This browser's preferences.
import { signal } from "@preact/signals-core";
import { readObject, type KeyValueStore } from "./key-value-store";

export const THEMES = ["system", "dark", "light"] as const;
export const RENDERERS = ["auto", "webgl", "dom"] as const;
const FONT_SIZES = { least: 8, most: 32 } as const;

export interface Preferences {
  theme: (typeof THEMES)[number];
  renderer: (typeof RENDERERS)[number];
  /** Whether keys show before their echo on a slow link. */
  echo: "auto" | "off";
  fontSize: number;
  sidebar: boolean;
  /** Repositories whose worktrees are hidden. */
  folded: string[];
  screenReader: boolean;
  /** Whether a program may set the clipboard (OSC 52) without a tap. */
  programsCopy: boolean;
  notify: boolean;
  /** What the server is to push to this device. */
  pushQuestions: boolean;
  pushFinished: boolean;
}

export class Settings {
  readonly current;

  constructor(
    private readonly storage: KeyValueStore,
    private readonly usualFontSize: number,
  ) {
    this.current = signal(this.check(readObject(storage, "settings")));
  }

  /** Any tab may be the one to notify or to renew the subscription, so all follow those switches. */
  sync(): void {
    const { notify, pushQuestions, pushFinished } = this.check(
      readObject(this.storage, "settings"),
    );
    const synced = { ...this.current.peek(), notify, pushQuestions, pushFinished };
    if (JSON.stringify(synced) !== JSON.stringify(this.current.peek())) this.current.value = synced;
  }

  change(changes: Partial<Preferences>): void {
    this.current.value = this.check({ ...this.current.peek(), ...changes });
    this.storage.set("settings", JSON.stringify(this.current.peek()));
  }

  private check(stored: Record<string, unknown>): Preferences {
    const size = Number.isFinite(stored.fontSize)
      ? Math.round(Number(stored.fontSize))
      : this.usualFontSize;
    return {
      theme: THEMES.find((theme) => theme === stored.theme) ?? "system",
      renderer: RENDERERS.find((renderer) => renderer === stored.renderer) ?? "auto",
      echo: stored.echo === "off" ? "off" : "auto",
      fontSize: Math.min(FONT_SIZES.most, Math.max(FONT_SIZES.least, size)),
      sidebar: stored.sidebar !== false,
      folded: Array.isArray(stored.folded) ? stored.folded.map(String) : [],
      screenReader: stored.screenReader === true,
      programsCopy: stored.programsCopy !== false,
      notify: stored.notify === true,
      pushQuestions: stored.pushQuestions === true,
      pushFinished: stored.pushFinished === true,
    };
  }
}
