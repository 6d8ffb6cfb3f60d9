// Which typed lines outlast a long outage.
import assert from "node:assert/strict";
import { test } from "node:test";
import { HELD_INPUT_MS, Outbox } from "../../src/model/outbox";

test("a fresh line is kept, unless it would complete one that has half arrived", () => {
  for (const [arrived, kept] of [
    ["", "ls src\r"],
    ["cd /\r", "ls src\r"],
    ["sleep\x03", "ls src\r"],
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
