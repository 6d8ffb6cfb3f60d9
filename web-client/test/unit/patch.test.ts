// The reader of diffs, against what git really writes.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import { test } from "node:test";
import { parsePatch } from "../../src/model/patch";

test("odd names, renames, binaries and lines that look like headers are read as they are", (t) => {
  const cwd = fs.mkdtempSync(`${os.tmpdir()}/berth-patch-`);
  t.after(() => fs.rmSync(cwd, { recursive: true }));
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
  const git = (...words) => String(execFileSync("git", words, { cwd, env }));
  const write = (files) => {
    for (const [name, text] of Object.entries(files)) fs.writeFileSync(`${cwd}/${name}`, text);
    git("add", "-A");
  };
  git("init", "-qb", "main");
  write({ "a b": "one\n-- a/x\nthree\n", old: "moved\n" });
  const tree = git("write-tree").trim();
  fs.rmSync(`${cwd}/old`);
  write({ "a b": "one\n++ b/y\nthree\n", 'new "name"': "moved\n", "é\n.bin": "\0" });

  const [edited, renamed, binary] = parsePatch(git("diff", "--cached", tree));
  assert.deepEqual([edited.path, renamed.path, binary.path], ["a b", 'new "name"', "é\n.bin"]);
  assert.deepEqual(edited.lines.slice(2), [
    { kind: "removed", text: "-- a/x", before: 2 },
    { kind: "added", text: "++ b/y", after: 2 },
    { kind: "context", text: "three", before: 3, after: 3 },
  ]);
  assert.match(binary.lines[0].text, /^Binary files/);
});
