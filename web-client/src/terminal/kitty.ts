// The first level of the kitty keyboard protocol, "disambiguate escape codes", which xterm.js lacks.
// The server tells programs of no other: https://sw.kovidgoyal.net/kitty/keyboard-protocol/
import type { NamedKey } from "./keyboard";

const [SHIFT, ALT, CTRL] = [1, 2, 4];
const KEYPAD = 3;

/** The number and the final byte of each key that types no text. xterm.js gets the others right. */
const FUNCTIONAL: Readonly<Record<string, string>> = {
  Escape: "27u",
  Enter: "13u",
  Tab: "9u",
  Backspace: "127u",
  ArrowUp: "A",
  ArrowDown: "B",
  ArrowRight: "C",
  ArrowLeft: "D",
  Home: "H",
  End: "F",
  F1: "P",
  F2: "Q",
  F3: "13~",
  F4: "S",
};

/** The keypad's keys that type no text have codes of their own, in this order. */
const KEYPAD_KEYS =
  "Enter,,,ArrowLeft,ArrowRight,ArrowUp,ArrowDown,PageUp,PageDown,Home,End,Insert,Delete".split(
    ",",
  );
const FIRST_KEYPAD_CODE = 57414;

/** A browser does not say what a key types without Shift, so signs are taken to lie as in the US. */
const [SHIFTED, UNSHIFTED] = ['~_+{}|:"<>?', "`-=[]\\;',./"];

/** A key with its modifiers. A `KeyboardEvent` is one. */
export type Chord = Pick<KeyboardEvent, "key"> & Partial<KeyboardEvent>;

/** The key bar's keys, as a keyboard would report them. */
export const CHORDS: Readonly<Record<Exclude<NamedKey, "interrupt">, Chord>> = {
  up: { key: "ArrowUp" },
  down: { key: "ArrowDown" },
  right: { key: "ArrowRight" },
  left: { key: "ArrowLeft" },
  escape: { key: "Escape" },
  tab: { key: "Tab" },
  backTab: { key: "Tab", shiftKey: true },
  enter: { key: "Enter" },
  backspace: { key: "Backspace" },
};

/** What `chord` sends under the protocol, or null if that is what it always sends. */
export function kittyBytes(chord: Chord, isMac = /Mac|iP/.test(navigator.platform)): string | null {
  const { key, shiftKey, altKey, ctrlKey } = chord;
  const modifiers = (shiftKey ? SHIFT : 0) | (altKey ? ALT : 0) | (ctrlKey ? CTRL : 0);
  const suffix = modifiers ? `;${modifiers + 1}` : "";
  if (chord.metaKey) return null;

  const isKeypad = chord.location === KEYPAD;
  const keypadIndex = isKeypad && key ? KEYPAD_KEYS.indexOf(key) : -1;
  // Shift with the keypad's Insert or a page key pastes or scrolls, and with Enter starts a line.
  if (keypadIndex >= 0 && !shiftKey) return `\x1b[${FIRST_KEYPAD_CODE + keypadIndex}${suffix}u`;

  const functional = FUNCTIONAL[key];
  if (functional) {
    // These stay as they are, so that `reset` can be typed after a program has crashed.
    if (!modifiers && /Enter|Tab|Backspace/.test(key)) return null;
    return `\x1b[${functional.slice(0, -1) || (suffix && 1)}${suffix}${functional.at(-1)}`;
  }

  const typesText =
    modifiers <= SHIFT || chord.getModifierState?.("AltGraph") || (isMac && !ctrlKey);
  if (typesText || isKeypad || [...key].length !== 1) return null;
  const base = baseKey(chord);
  // The browser pastes with Ctrl+Shift+V.
  if (base === "v" && modifiers === (CTRL | SHIFT)) return null;
  return `\x1b[${base.codePointAt(0)}${suffix}u`;
}

/** The key without Shift. One outside ASCII counts by its place, so Ctrl+C works in any layout. */
function baseKey({ key, code = "", shiftKey }: Chord): string {
  const place = /^(?:Key|Digit)(.)$/.exec(code)?.[1];
  if (place && (key > "~" || (shiftKey && code.startsWith("Digit")))) return place.toLowerCase();
  return (shiftKey && UNSHIFTED[SHIFTED.indexOf(key)]) || key.toLowerCase();
}
