// The link to another host, and the closes that wait for it.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { signal } from "@preact/signals-core";
import { RelayedLink } from "../../src/link/relayed-link";
import { Alerts } from "../../src/model/alerts";
import { hostsWithCloses } from "../../src/model/closes";
import { ofHost } from "../../src/model/key-value-store";
import { Store } from "../../src/model/store";
import { dialling, FakeSocket, OWNER, settle, snapshot, terminal } from "../support/fakes";

beforeEach((t) => t.mock.timers.enable({ apis: ["setTimeout"] }));

async function relayed() {
  const { link: home, sockets: homeSockets, device } = dialling();
  const homeStore = new Store(home, device);
  await homeSockets[0].admit();
  const sockets: FakeSocket[] = [];
  const dial = (events) => sockets[sockets.push(new FakeSocket(events)) - 1];
  const link = new RelayedLink(dial, home, "east", OWNER);
  return {
    home,
    homeStore,
    homeSockets,
    device,
    link,
    sockets,
    store: new Store(link, ofHost(device, "east")),
  };
}

async function greet(socket: FakeSocket, greeting: object) {
  socket.events.open();
  assert.deepEqual(socket.calls.splice(0), [{ token: "secret" }]);
  socket.events.message(JSON.stringify(greeting));
  await settle();
}

async function list(socket: FakeSocket, contents: object) {
  await greet(socket, { paced: false });
  await socket.answer("events.subscribe", {});
  socket.events.message(JSON.stringify({ method: "event", params: snapshot(contents) }));
}

test("no error in a greeting costs the page its token", async (t) => {
  const { home, device, link, sockets } = await relayed();
  await greet(sockets[0], { paced: false, error: { code: "unauthorized", message: "it refused" } });
  assert.deepEqual(link.state.value, { phase: "dialling", failures: 1, reason: "It refused." });
  assert.deepEqual([device.get("token"), home.state.value.phase], ["secret", "online"]);
  t.mock.timers.tick(250);
  await greet(sockets[1], { paced: true });
  assert.deepEqual(
    sockets[1].calls.map(({ method }) => method),
    ["events.subscribe"],
  );
  await sockets[1].answer("events.subscribe", {});
  assert.equal(link.connection.paced, true);
});

test("a host is not dialled while the page's own server is away", async (t) => {
  const { homeSockets, sockets } = await relayed();
  homeSockets[0].events.closed();
  sockets[0].events.closed();
  t.mock.timers.tick(1000);
  assert.equal(sockets.length, 1);
  await homeSockets[1].admit();
  assert.equal(sockets.length, 2);
});

test("a terminal stays until its host confirms the close, which goes to no other", async (t) => {
  const { home, homeStore, homeSockets, device, store, sockets } = await relayed();
  const terminals = [terminal("a"), terminal("b")];
  await list(sockets[0], { terminals });
  sockets[0].events.closed();
  store.closes.add(["a", "b"]);
  homeStore.closes.sync();
  assert.deepEqual([...store.scene.value.terminals.keys()], ["a", "b"]);
  assert.deepEqual([homeSockets[0].calls, hostsWithCloses(device)], [[], ["east", "east"]]);
  t.mock.timers.tick(250);
  await list(sockets[1], { terminals });
  await sockets[1].answer("terminal.close", {});
  assert.deepEqual(
    [[...store.scene.value.terminals.keys()], store.closes.pending.value],
    [["b"], ["b"]],
  );
  home.signOut();
  assert.deepEqual(device.names(), []);
});

test("a worktree of the first release gets the fields that the page reads", async () => {
  const { store, sockets } = await relayed();
  await list(sockets[0], { worktrees: [{ id: "w" }] });
  assert.equal(store.scene.value.worktrees.get("w").wouldConflict.withBase, false);
});

test("a terminal that was starting stays while its host is out of reach", async (t) => {
  const { store, sockets } = await relayed();
  await list(sockets[0], { terminals: [terminal("a", { state: "starting" })] });
  sockets[0].events.closed();
  t.mock.timers.tick(60_000);
  assert.deepEqual(
    [[...store.scene.value.terminals.keys()], store.notices.list.value],
    [["a"], []],
  );
});

test("a host that the page has hung up on keeps no timer for a starting terminal", async (t) => {
  const { home, link, sockets } = await relayed();
  await list(sockets[0], { terminals: [terminal("a", { state: "starting" })] });
  link.stop();
  home.signOut();
  const timers = t.mock.method(globalThis, "setTimeout");
  t.mock.timers.tick(60_000);
  assert.equal(timers.mock.callCount(), 0);
});

test("what is stored about a host while a sign-out is under way goes too", async () => {
  const { home, homeSockets, device } = await relayed();
  device.set("redeemed", "true");
  const done = home.logOut();
  ofHost(device, "east").set("seen", "{}");
  await homeSockets[0].answer("auth.logout", {});
  await done;
  assert.deepEqual(device.names(), []);
});

test("alerts that have stopped no longer follow their host", async () => {
  const { device, store, sockets } = await relayed();
  new Alerts(store, device, signal([]), () => () => {}).stop();
  device.set("told:a", "event");
  await list(sockets[0], { terminals: [] });
  assert.equal(device.get("told:a"), "event");
});
