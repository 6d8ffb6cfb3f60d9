// Turns git's unified diff into the files and numbered lines that the page shows.
import { parsePatch as parse, type StructuredPatch, type StructuredPatchHunk } from "diff";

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

/** A file's `---` and `+++` lines. They repeat its name, and the parser would trim spaces off it. */
const NAME_LINES = /(\n(?:index|new file mode) [^\n]*\n)--- [^\n]*\n(?:\+\+\+ [^\n]*\n)?/g;

export function parsePatch(patch: string): PatchFile[] {
  const rows = patch.replace(NAME_LINES, "$1").split("\n").slice(0, -1);
  // The parser drops the name of the function that git puts after a hunk's range.
  const headings = rows.filter((row) => row.startsWith("@@ "));
  return (rows.length > 0 ? parse(`${recountLastHunk(rows).join("\n")}\n`) : []).map((file) => {
    const hunks = file.hunks.flatMap((hunk) => numbered(hunk, headings.shift() ?? ""));
    const count = (kind: string): number => hunks.filter((line) => line.kind === kind).length;
    const path = (file.newFileName ?? "").slice("b/".length);
    const lines = [...notes(file), ...hunks];
    return { path, added: count("added"), removed: count("removed"), lines };
  });
}

/** The server cuts a long patch after any line, and the parser refuses a hunk that is too short. */
function recountLastHunk(rows: string[]): string[] {
  const at = rows.findLastIndex((row) => /^(@@|diff --git) /.test(row));
  const count = (sign: RegExp): number => rows.slice(at + 1).filter((row) => sign.test(row)).length;
  // With `diff.suppressBlankEmpty`, git writes an empty line of context without its space.
  const ranges = `@@ -$1,${count(/^([- ]|$)/)} +$2,${count(/^([+ ]|$)/)}`;
  return rows.with(at, (rows[at] ?? "").replace(/^@@ -(\d+)\S* \+(\d+)\S*/, ranges));
}

function notes(file: StructuredPatch): PatchLine[] {
  const texts = [
    file.isRename && `Renamed from ${file.oldFileName?.slice("a/".length)}`,
    file.oldMode && file.newMode && `Mode changed from ${file.oldMode} to ${file.newMode}`,
    file.isDelete && "Deleted",
    file.isBinary && "Binary file",
  ];
  return texts.flatMap((text) => (text ? { kind: "note", text } : []));
}

function numbered(hunk: StructuredPatchHunk, heading: string): PatchLine[] {
  let { oldStart: before, newStart: after } = hunk;
  const lines = hunk.lines.map((row): PatchLine => {
    const text = row.slice(1);
    if (row.startsWith("+")) return { kind: "added", text, after: after++ };
    if (row.startsWith("-")) return { kind: "removed", text, before: before++ };
    if (row.startsWith("\\")) return { kind: "note", text: row };
    return { kind: "context", text, before: before++, after: after++ };
  });
  return [{ kind: "hunk", text: heading }, ...lines];
}

/** The rows of a view with the old file on the left and the new one on the right. */
export function sideBySide(lines: PatchLine[]): [PatchLine | undefined, PatchLine | undefined][] {
  const rows: [PatchLine | undefined, PatchLine | undefined][] = [];
  /** The first row of the current change that has no added line yet. */
  let open = 0;
  for (const line of lines) {
    if (line.kind === "added") (rows[open++] ??= [undefined, undefined])[1] = line;
    else if (line.kind === "removed") rows.push([line, undefined]);
    else open = rows.push([line, line]);
  }
  return rows;
}
