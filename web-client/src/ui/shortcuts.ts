// The page's shortcuts. All are Ctrl+Shift chords that send a terminal nothing of their own.

export const SHORTCUTS = {
  palette: { code: "KeyK", key: "K", about: "Search terminals and commands" },
  asking: { code: "KeyA", key: "A", about: "Next terminal that needs input" },
  create: { code: "Enter", key: "Enter", about: "New terminal" },
  splitRight: { code: "KeyD", key: "D", about: "Split right" },
  splitDown: { code: "KeyS", key: "S", about: "Split down" },
  zoom: { code: "KeyZ", key: "Z", about: "Zoom the pane" },
  close: { code: "KeyX", key: "X", about: "Close the terminal" },
  previousTab: { code: "BracketLeft", key: "[", about: "Previous tab" },
  nextTab: { code: "BracketRight", key: "]", about: "Next tab" },
  previousPane: { code: "Comma", key: ",", about: "Previous pane" },
  nextPane: { code: "Period", key: ".", about: "Next pane" },
  find: { code: "KeyF", key: "F", about: "Find" },
  changes: { code: "KeyG", key: "G", about: "Show the worktree's changes" },
  copy: { code: "KeyC", key: "C", about: "Copy the selection" },
  sidebar: { code: "KeyB", key: "B", about: "Show or hide the sidebar" },
  leave: { code: "KeyL", key: "L", about: "Leave the terminal for the sidebar" },
} as const;

export type Shortcut = keyof typeof SHORTCUTS;

type Chord = Pick<KeyboardEvent, "key" | "code" | "ctrlKey" | "shiftKey" | "altKey" | "metaKey">;

export function shortcutOf(chord: Chord): Shortcut | null {
  const { ctrlKey, shiftKey, altKey, metaKey } = chord;
  const key = chord.key.toUpperCase();
  // No terminal hears Command, so a Mac has its usual two as well.
  if (metaKey && !ctrlKey && !altKey && !shiftKey)
    return key === "K" ? "palette" : key === "F" ? "find" : null;
  if (!ctrlKey || !shiftKey || altKey || metaKey) return null;
  // These are control characters, wherever a layout puts them.
  if ("_@^".includes(key)) return null;
  // A Latin letter counts by what it is, any other key by where it is.
  const code = /^[A-Z]$/.test(key) ? `Key${key}` : chord.code;
  if (code === "KeyP") return "palette";
  return (
    (Object.keys(SHORTCUTS) as Shortcut[]).find((name) => SHORTCUTS[name].code === code) ?? null
  );
}

export function chordOf(shortcut: Shortcut): string {
  return `Ctrl+Shift+${SHORTCUTS[shortcut].key}`;
}
