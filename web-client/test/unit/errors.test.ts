// The server's errors in the page's words.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { CallError, describe, nameIdsWith, sentence } from "../../src/link/error";

function shown(hint: string) {
  return describe(CallError.fromWire({ message: "no", data: { hint } })).slice(4);
}

test("ids become names and timestamps local times, except in paths and quotes", () => {
  nameIdsWith((id) => ({ t_0123456789: "$& build" })[id]);
  const cases = {
    "terminal t_0123456789 has ended": "Terminal “$& build” has ended.",
    "the worker of t_0123456789, pid 7": "The worker of “$& build”, pid 7.",
    "there is no worktree w_0123456789": "There is no such worktree.",
    "the terminal t_aaaaaaaaaa is no agent": "That terminal is no agent.",
    'the agent "x", t_0123456789, runs': 'The agent "x" runs.',
    'see /tmp/t_0123456789 or "t_0123456789"': 'See /tmp/t_0123456789 or "t_0123456789".',
  };
  for (const [clause, text] of Object.entries(cases)) assert.equal(sentence(clause), text);
  const time = new Date(2030, 0, 2, 10, 45).toISOString();
  assert.match(sentence(`the token expired at ${time}`), /^The token expired at [^T]*10.45[^Z]*$/);
});

test("no hint in the server's source reaches the page with a flag or a command of the CLI", () => {
  assert.equal(shown("correct the file, or pass --no-hooks"), "Correct the file.");
  assert.equal(shown("name another folder with --path, or remove it first"), "Remove it first.");
  assert.equal(shown("name a branch with --into"), "Name a branch in “Into”.");
  assert.equal(shown("use `git pull --rebase`"), "Use `git pull --rebase`.");
  const sources = ["gateway/src/work", "worker/src", "shared/src"].flatMap((folder) => {
    const top = new URL(`../../../${folder}/`, import.meta.url);
    const names = fs.readdirSync(top, { recursive: true, encoding: "utf8" });
    return names.filter((name) => name.endsWith(".rs")).map((name) => new URL(name, top));
  });
  const hints = sources.flatMap((file) => {
    const source = fs.readFileSync(file, "utf8").replace(/\\\n\s*/g, "");
    const found = source.matchAll(/hint(?:\(| =)\s*(?:format!\(\s*)?"(.*?)"/g);
    return [...found].map(([, hint]) => hint.replace(/\{\w*\}/g, "t_aaaaaaaaaa"));
  });
  assert.ok(hints.length > 50);
  for (const hint of hints) {
    const text = shown(hint).replace(/`(git|gh|berth token|berth doctor).*?`/g, "");
    assert.doesNotMatch(text, /--[a-z]|`berth/, hint);
  }
});
