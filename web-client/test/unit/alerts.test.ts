// Which events bring a notification.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { signal } from "@preact/signals-core";
import { Alerts } from "../../src/model/alerts";
import { Store } from "../../src/model/store";
import { dialling, memoryStore, snapshot, terminal } from "../support/fakes";

beforeEach((t) => t.mock.timers.enable({ apis: ["setTimeout"] }));

const asks = (id: string, since: string) =>
  terminal(id, { status: { state: "needs_input", source: "bell", since, message: null } });

async function browserTab(device = memoryStore()) {
  const { link, sockets } = dialling(device);
  const store = new Store(link, device);
  const [watched, log] = [signal<string[]>([]), [] as string[]];
  const alerts = new Alerts(store, device, watched, ({ id }) => {
    log.push(`+${id}`);
    return () => log.push(`-${id}`);
  });
  await sockets[0].admit();
  let epoch = 0;
  const list = (terminals: object[], loading = false) =>
    link.onEvent(snapshot({ epoch: `e_${++epoch}`, terminals, loading }));
  return { alerts, list, watched, log };
}

test("an event is announced once, and not if it is old, replayed, brief or in view", async (t) => {
  const { list, watched, log } = await browserTab();
  const then = (terminals: object[], expected: string[]) => {
    list(terminals);
    t.mock.timers.tick(1000);
    assert.deepEqual(log.splice(0), expected);
  };
  list([], true);
  then([asks("a", "1")], []);
  then([asks("a", "1"), asks("b", "1")], ["+b"]);
  then([asks("a", "1"), asks("b", "1")], []);
  // A restarted server does not know a status until it has heard from the worker.
  then([terminal("a"), terminal("b")], ["-b"]);
  then([asks("a", "1"), asks("b", "1")], []);
  list([asks("a", "2")]);
  then([terminal("a")], []);
  then([asks("a", "3")], ["+a"]);
  watched.value = ["a"];
  then([asks("a", "4")], ["-a"]);
  watched.value = [];
  then([asks("a", "4")], []);
  const idle = (id: string, source: string, agent: object | null) =>
    terminal(id, { agent, status: { state: "idle", source, since: "5" } });
  then([idle("a", "report", null), idle("b", "output", {}), idle("c", "report", {})], ["+c"]);
  then([], ["-c"]);
  const ended = { state: "ended", exit: { cause: "exited", code: 1 } };
  then([terminal("a", ended), terminal("b", { ...ended, agent: {} })], ["+b"]);
  then([terminal("c", { ...ended, agent: {}, exit: { cause: "asleep" } })], ["-b"]);
});

test("a browser's tabs announce an event once between them, and keep nothing after it", async (t) => {
  const device = memoryStore();
  const tabs = [await browserTab(device), await browserTab(device)];
  const then = (terminals: object[]) => {
    for (const { list } of tabs) list(terminals);
    t.mock.timers.tick(1000);
    return tabs.flatMap(({ log }) => log.splice(0));
  };
  then([]);
  tabs[1].watched.value = ["seen"];
  assert.deepEqual(then([asks("a", "1"), asks("seen", "1")]), ["+a"]);
  assert.deepEqual(then([]), ["-a"]);
  assert.deepEqual(
    device.names().filter((name) => name.startsWith("told:")),
    [],
  );
});
