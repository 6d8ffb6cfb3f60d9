// Which typed lines outlast a long outage.
import assert from "node:assert/strict";
import { test } from "node:test";
import { HELD_INPUT_MS, Outbox } from "../../src/model/outbox";

test("a fresh line is kept, unless it would complete one that has half arrived", () => {
  for (const [arrived, kept] of [
    ["", "ls src\r"],
    ["cd /\r", "ls src\r"],
    ["sleep\x03", "ls src\r"],
    ["sleep\x1b[99;5u", "ls src\r"],
    ["cd /\x1b[57414u", "ls src\r"],
    ["rm -rf \x1b[97;5u", ""],
    ["rm -rf ", ""],
    ["cd /\rrm -rf ", ""],
  ]) {
    const outbox = new Outbox();
    outbox.push(Buffer.from(`${arrived}tmp\r`), 0);
    outbox.take();
    outbox.acknowledge(arrived.length);
    const later = HELD_INPUT_MS + 1;
    outbox.push(Buffer.from("ls src\r"), later);
    const rest = outbox.withoutExpired(later).take()?.data ?? [];
    assert.equal(String(Buffer.from(rest)), kept, JSON.stringify(arrived));
  }
});

test("an Enter of either kind expires with the text before it", () => {
  for (const enter of ["\r", "\x1b[57414u"]) {
    const outbox = new Outbox();
    outbox.push(Buffer.from("text"), 0);
    outbox.push(Buffer.from(enter), HELD_INPUT_MS + 1);
    assert.equal(outbox.withoutExpired(HELD_INPUT_MS + 1).length, 0, JSON.stringify(enter));
  }
});
