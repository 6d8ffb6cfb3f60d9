// Reads git's unified diff into files and numbered lines.

export interface PatchLine {
  kind: "hunk" | "added" | "removed" | "context" | "note";
  text: string;
  before?: number;
  after?: number;
}

export interface PatchFile {
  path: string;
  added: number;
  removed: number;
  lines: PatchLine[];
}

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const NOTE = /^(Binary files|rename from|old mode|new mode|deleted file|Submodule)/;
const ESCAPES: Record<string, number> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };

export function parsePatch(patch: string): PatchFile[] {
  const files: PatchFile[] = [];
  let at: { before: number; after: number } | null = null;
  for (const text of patch.split("\n")) {
    const [file, hunk] = [files.at(-1), HUNK.exec(text)];
    if (text.startsWith("diff --git ")) {
      // Both names are the same but for a rename, which names its target again below.
      const names = text.slice("diff --git ".length);
      files.push({
        path: unquote(names.slice((names.length + 1) / 2)).slice(2),
        added: 0,
        removed: 0,
        lines: [],
      });
      at = null;
    } else if (!file || text === "") continue;
    else if (hunk) {
      at = { before: Number(hunk[1]), after: Number(hunk[2]) };
      file.lines.push({ kind: "hunk", text });
    } else if (!at) {
      if (/^(rename|copy) to /.test(text)) file.path = unquote(text.replace(/^\w+ to /, ""));
      else if (NOTE.test(text)) file.lines.push({ kind: "note", text });
    } else if (text.startsWith("+")) {
      file.added++;
      file.lines.push({ kind: "added", text: text.slice(1), after: at.after++ });
    } else if (text.startsWith("-")) {
      file.removed++;
      file.lines.push({ kind: "removed", text: text.slice(1), before: at.before++ });
    } else if (text.startsWith(" ")) {
      file.lines.push({
        kind: "context",
        text: text.slice(1),
        before: at.before++,
        after: at.after++,
      });
    } else file.lines.push({ kind: "note", text });
  }
  return files;
}

/** Git writes an unusual name as a C string of its bytes. */
function unquote(name: string): string {
  if (!name.startsWith('"')) return name;
  const bytes = [...name.slice(1, -1).matchAll(/\\([0-7]{3})|\\(.)|[^\\]+/g)].flatMap(
    ([text, octal, letter]) => {
      if (octal) return Number.parseInt(octal, 8);
      return letter
        ? (ESCAPES[letter] ?? letter.charCodeAt(0))
        : [...new TextEncoder().encode(text)];
    },
  );
  return new TextDecoder().decode(Uint8Array.from(bytes));
}
