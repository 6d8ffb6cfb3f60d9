// The server under test has no more rights than a user's would.
import assert from "node:assert/strict";
import { test } from "node:test";
import { readProc, Server } from "../support/server";

test("the server under test is an ordinary account's, with a stock limit on locked memory", async (t) => {
  const server = new Server();
  t.after(() => server.stop());
  await server.start();
  const status = readProc(`${server.pid}/status`);
  assert.doesNotMatch(status, /^(Uid|Gid|Groups):.*\b0\b/m);
  assert.match(status, /^CapPrm:\s+0+$/m);
  const [, locked] = /^Max locked memory\s+(\S+)/m.exec(readProc(`${server.pid}/limits`));
  assert.ok(Number(locked) <= 8 * 2 ** 20, locked);
});
