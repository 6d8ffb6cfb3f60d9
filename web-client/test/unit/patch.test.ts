// The reader of diffs, against what git really writes.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import { test } from "node:test";
import { parsePatch } from "../../src/model/patch";

/** The patch between two sets of files. A text that starts with `#!` makes its file executable. */
function patchBetween(t, before, after) {
  const cwd = fs.mkdtempSync(`${os.tmpdir()}/berth-patch-`);
  t.after(() => fs.rmSync(cwd, { recursive: true }));
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
  const git = (...words) => String(execFileSync("git", words, { cwd, env }));
  git("init", "-qb", "main");
  const trees = [before, after].map((files) => {
    git("rm", "-qf", "--ignore-unmatch", "*");
    for (const [name, text] of Object.entries<string>(files))
      fs.writeFileSync(`${cwd}/${name}`, text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
    git("add", "-A");
    return git("write-tree").trim();
  });
  return git("-c", "diff.suppressBlankEmpty", "diff", ...trees);
}

const BEFORE = {
  "a b ": "one\n-- a/x\nthree\n",
  "main.c": "int main() {\n1\n2\n3\n\n5\n6\n}",
  old: "moved\n",
  run: "a\nb\n",
  unused: "gone\n",
};
const AFTER = {
  "a b ": "one\n++ b/y\nthree\n",
  "main.c": "int main() {\n1\n2\n3\n\n5\nsix\n}",
  'new "name"': "moved\n",
  run: "#!\na\nb\n",
  "é\n.bin": "\0",
};

test("odd names, renames, binaries and lines that look like headers are read as they are", (t) => {
  const files = parsePatch(patchBetween(t, BEFORE, AFTER));
  assert.deepEqual(
    files.map(({ path, added, removed, lines }) => [path, added, removed, lines[0].text]),
    [
      ["a b ", 1, 1, "@@ -1,3 +1,3 @@"],
      ["main.c", 1, 1, "@@ -4,5 +4,5 @@ int main() {"],
      ['new "name"', 0, 0, "Renamed from old"],
      ["run", 1, 0, "Mode changed from 100644 to 100755"],
      ["unused", 0, 1, "Deleted"],
      ["é\n.bin", 0, 0, "Binary file"],
    ],
  );
  assert.deepEqual(files[0].lines.slice(2), [
    { kind: "removed", text: "-- a/x", before: 2 },
    { kind: "added", text: "++ b/y", after: 2 },
    { kind: "context", text: "three", before: 3, after: 3 },
  ]);
  assert.deepEqual(files[1].lines.slice(-2), [
    { kind: "context", text: "}", before: 8, after: 8 },
    { kind: "note", text: "\\ No newline at end of file" },
  ]);
});

test("a patch that is cut after any line shows the lines before the cut", (t) => {
  const rows = patchBetween(t, BEFORE, AFTER).split(/(?<=\n)/);
  const shown = (length) =>
    parsePatch(rows.slice(0, length).join("")).flatMap((file) => file.lines);
  const whole = shown(rows.length);
  for (let length = 0; length < rows.length; length++) {
    const lines = shown(length);
    assert.deepEqual(lines, whole.slice(0, lines.length));
    if (/^([-+ ](?![-+]{2} )|\n)/.test(rows[length]))
      assert.equal(shown(length + 1).length, lines.length + 1);
  }
});
