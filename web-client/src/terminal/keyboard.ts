// The bytes for keys that xterm.js does not send itself: the key bar's, and some with Ctrl.
import type { Chord } from "./kitty";

const ARROWS = { up: "A", down: "B", right: "C", left: "D" } as const;
const PLAIN = {
  escape: "\x1b",
  tab: "\t",
  backTab: "\x1b[Z",
  enter: "\r",
  backspace: "\x7f",
  interrupt: "\x03",
} as const;

/** What xterm sends for Ctrl with these, where that is not the character's low five bits. */
const CONTROLS: Readonly<Record<string, string>> = {
  " ": "\0",
  2: "\0",
  3: "\x1b",
  4: "\x1c",
  5: "\x1d",
  6: "\x1e",
  7: "\x1f",
  8: "\x7f",
  "/": "\x1f",
  "-": "\x1f",
  "?": "\x7f",
};

export type NamedKey = keyof typeof ARROWS | keyof typeof PLAIN;

/** The key bar's keys, as a keyboard would report them. */
export const CHORDS: Readonly<Record<NamedKey, Chord>> = {
  up: { key: "ArrowUp" },
  down: { key: "ArrowDown" },
  right: { key: "ArrowRight" },
  left: { key: "ArrowLeft" },
  escape: { key: "Escape" },
  tab: { key: "Tab" },
  backTab: { key: "Tab", shiftKey: true },
  enter: { key: "Enter" },
  backspace: { key: "Backspace" },
  interrupt: { key: "c", ctrlKey: true },
};

export function keyBytes(key: NamedKey, control: boolean, applicationCursor: boolean): string {
  if (key in PLAIN) return PLAIN[key as keyof typeof PLAIN];
  const prefix = control ? "\x1b[1;5" : applicationCursor ? "\x1bO" : "\x1b[";
  return prefix + ARROWS[key as keyof typeof ARROWS];
}

/** What a character sends with Ctrl held; itself if Ctrl does nothing to it. */
export function withControl(character: string): string {
  return /^[@-~]$/.test(character)
    ? String.fromCharCode(character.charCodeAt(0) & 0x1f)
    : (CONTROLS[character] ?? character);
}

/**
 * What Ctrl with a digit or a sign sends, or null for any other key. xterm.js knows only some of
 * them. Those of the keypad stay the browser's, which zooms with them.
 */
export function controlChord({
  key,
  code,
  ctrlKey,
  altKey,
  metaKey,
}: KeyboardEvent): string | null {
  // Windows reports AltGr as Ctrl and Alt.
  if (!ctrlKey || altKey || metaKey || /[a-z]/i.test(key) || code.startsWith("Numpad")) return null;
  const bytes = withControl(key);
  return bytes === key ? null : bytes;
}

/** Shift+Enter sends Alt+Enter, which coding agents and shells take for a new line. */
export function shiftEnter(event: KeyboardEvent): string | null {
  const { key, shiftKey, ctrlKey, altKey, metaKey } = event;
  return key === "Enter" && shiftKey && !ctrlKey && !altKey && !metaKey ? "\x1b\r" : null;
}
