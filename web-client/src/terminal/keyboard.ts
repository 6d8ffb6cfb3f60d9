// The bytes for keys that xterm.js does not send itself: the key bar's, and some with Ctrl.
import type { Terminal } from "@xterm/xterm";

/** The present kitty keyboard flags and the eight that the server's model keeps below them. */
const STACK_DEPTH = 9;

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

/**
 * Follows each buffer's stack of kitty keyboard flags, and calls `onAsked` when a program turns the
 * protocol on. The result tells whether it is on at present.
 */
export function trackKitty(term: Terminal, onAsked: () => void): () => boolean {
  let stacks = { normal: [0], alternate: [0] };
  const stack = (): number[] => stacks[term.buffer.active.type];
  const on = (prefix: string, change: (first: number, second: number) => void): void => {
    term.parser.registerCsiHandler({ prefix, final: "u" }, (params) => {
      change(Number(params[0] ?? 0), Number(params[1] ?? 1));
      if (stack().at(-1)) onAsked();
      return true;
    });
  };
  on(">", (flags) => stack().push(flags) > STACK_DEPTH && stack().shift());
  on("<", (count) => stack().splice(-Math.max(1, count)));
  on("=", (flags, mode) => {
    const before = stack().pop() ?? 0;
    stack().push(mode === 2 ? before | flags : mode === 3 ? before & ~flags : flags);
  });
  term.buffer.onBufferChange(({ type }) => type === "normal" && (stacks.alternate = [0]));
  term.parser.registerEscHandler({ final: "c" }, () => {
    stacks = { normal: [0], alternate: [0] };
    return false;
  });
  return () => Boolean(stack().at(-1));
}
