// The replica, the reconciler and the close intents.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { measure, terminalsOf } from "../../src/model/layout";
import { reconcile } from "../../src/model/reconcile";
import { Store } from "../../src/model/store";
import { dialling, OWNER, seeded, settle, snapshot, terminal } from "../support/fakes";

beforeEach((t) => t.mock.timers.enable({ apis: ["setTimeout"] }));

const leaf = (id) => ({ type: "terminal", id });
const split = (first, second, ratio = 0.5, direction = "right") => ({
  type: "split",
  id: "s",
  direction,
  ratio,
  first,
  second,
});
const tab = (id, root, position = 0) => ({ id, root, position, worktree: null, title: null });

async function online(device?, access?) {
  const { link, sockets, ...rest } = dialling(device);
  const store = new Store(link, rest.device);
  await sockets[0].admit(access);
  const shown = () => store.tabs.value.map(({ terminals }) => terminals.join("+"));
  return { store, link, socket: sockets[0], device: rest.device, shown };
}

test("every terminal is in one pane and the panes tile the tab, whatever the server's tabs say", () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = seeded(seed);
    const tree = (depth) =>
      depth === 0 || random(3) === 0
        ? leaf(`t${random(14)}`)
        : split(
            tree(depth - 1),
            tree(depth - 1),
            (1 + random(9)) / 10,
            random(2) ? "right" : "down",
          );
    const ids = Array.from({ length: 10 }, (_, at) => `t${at}`);
    const closed = ids.filter(() => random(4) === 0);
    const tabs = new Map(
      Array.from({ length: random(4) }, (_, at) => [
        `tab${at}`,
        tab(`tab${at}`, tree(3), random(3)),
      ]),
    );
    const scene = reconcile(
      {
        terminals: new Map(ids.map((id) => [id, terminal(id)])),
        tabs,
        repos: new Map(),
        worktrees: new Map(),
      },
      ({ id }) => closed.includes(id),
    );
    assert.deepEqual(
      scene.tabs.flatMap(({ root }) => terminalsOf(root)).sort(),
      ids.filter((id) => !closed.includes(id)),
      `seed ${seed}`,
    );
    for (const { root } of scene.tabs) {
      const area = measure(root).panes.reduce((sum, { rect }) => sum + rect.width * rect.height, 0);
      assert.ok(Math.abs(area - 1) < 1e-9, `seed ${seed}`);
    }
  }
});

test("events from an older revision or another epoch change nothing", async () => {
  const { link, shown } = await online();
  const added = (id, epoch, revision) => ({
    type: "changes",
    epoch,
    revision,
    changes: [{ type: "terminal", terminal: terminal(id) }, { type: "unheardOf" }],
  });
  link.onEvent(snapshot({ revision: 5, terminals: [terminal("a")] }));
  link.onEvent(snapshot({ revision: 4 }));
  link.onEvent(added("old", "e_1", 5));
  link.onEvent(added("foreign", "e_0", 9));
  link.onEvent(added("b", "e_1", 6));
  assert.deepEqual(shown(), ["a", "b"]);
});

test("tabs stay while a new server loads its list, and go when it has", async () => {
  const { link, shown } = await online();
  link.onEvent(
    snapshot({
      terminals: ["a", "b", "c"].map((id) => terminal(id)),
      tabs: [tab("x", split(leaf("a"), leaf("b")))],
    }),
  );
  link.onEvent(snapshot({ epoch: "e_2", loading: true, terminals: [terminal("a")] }));
  assert.deepEqual(shown(), ["a+b", "c"]);
  link.onEvent({
    type: "changes",
    epoch: "e_2",
    revision: 2,
    changes: [{ type: "terminalRemoved", id: "c" }],
  });
  assert.deepEqual(shown(), ["a+b"]);
  link.onEvent({ type: "changes", epoch: "e_2", revision: 3, changes: [{ type: "loaded" }] });
  assert.deepEqual(shown(), ["a"]);
});

test("focus goes from a closed pane to its sibling, and then to the nearest tab", async () => {
  const { link, store } = await online();
  const tabs = [
    tab("w", leaf("a")),
    tab("x", leaf("b"), 1),
    tab("y", split(leaf("c"), leaf("d")), 2),
  ];
  link.onEvent(snapshot({ terminals: [..."abcd"].map((id) => terminal(id)), tabs }));
  store.select("c");
  const order = [..."abcd"].map(
    () => (store.closes.add([store.focus.value.terminal]), store.focus.value.terminal),
  );
  assert.deepEqual(order, ["d", "b", "a", null]);
});

test("a close is repeated until the server has it, by a page that may close", async (t) => {
  const first = await online();
  first.store.closes.add(["a"]);
  await first.socket.answer("terminal.close", null, "busy");
  t.mock.timers.tick(2000);
  await settle();
  assert.equal(first.socket.calls.filter(({ method }) => method === "terminal.close").length, 1);

  const watcher = await online(first.device, { ...OWNER, readOnly: true });
  assert.deepEqual(watcher.socket.calls, []);
  const reloaded = await online(first.device);
  assert.deepEqual(await reloaded.socket.answer("terminal.close", {}), { id: "a" });
  assert.deepEqual(first.device.names(), ["token"]);
  reloaded.link.onEvent(snapshot({ terminals: [terminal("a")] }));
  assert.deepEqual(reloaded.shown(), []);
});

test("a terminal that starts too late loses its pane, and gets it back if it does start", async (t) => {
  const { link, store, shown } = await online();
  link.onEvent(snapshot({ terminals: [terminal("a", { state: "starting" })] }));
  assert.deepEqual(shown(), ["a"]);
  t.mock.timers.tick(20_000);
  assert.deepEqual(shown(), []);
  assert.match(store.notices.list.value[0].text, /did not start/);
  link.onEvent(snapshot({ revision: 2, terminals: [terminal("a")] }));
  assert.deepEqual(shown(), ["a"]);
});
