// The link and its credentials, in virtual time.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { Credentials, parseLogin } from "../../src/link/credentials";
import { redialDelay } from "../../src/link/link";
import { openStore } from "../../src/model/key-value-store";
import { dialling, OWNER, memoryStore, storage } from "../support/fakes";

beforeEach((t) => t.mock.timers.enable({ apis: ["setTimeout"] }));

test("a link that carries nothing after a ping is dropped and dialled again", async (t) => {
  const { link, sockets } = dialling();
  await sockets[0].admit();
  t.mock.timers.tick(4000);
  sockets[0].frame(1, 0);
  t.mock.timers.tick(8000);
  assert.equal(link.state.value.phase, "online", "output counts as a sign of life");
  t.mock.timers.tick(8000);
  assert.deepEqual([link.state.value.phase, sockets[0].closed], ["dialling", true]);
  t.mock.timers.tick(250);
  await sockets[1].admit();
  assert.equal(link.state.value.phase, "online");
});

test("the answer to an earlier ping does not call off the check of a page that wakes", async (t) => {
  const { link, sockets } = dialling();
  await sockets[0].admit();
  t.mock.timers.tick(4000);
  link.wake();
  await sockets[0].answer("server.ping", { status: "ok" });
  t.mock.timers.tick(2500);
  t.mock.timers.tick(2500);
  assert.equal(link.state.value.phase, "dialling");
});

test("redials back off to a ceiling, and half of each wait is random", () => {
  const spans = [1, 2, 6, 60].map((failures) => [
    redialDelay(failures, 0),
    redialDelay(failures, 1),
  ]);
  assert.deepEqual(spans, [
    [125, 250],
    [250, 500],
    [4000, 8000],
    [4000, 8000],
  ]);
});

test("a token is forgotten when it is refused, and not when the store is stalled", async (t) => {
  const { link, sockets, device } = dialling();
  sockets[0].events.open();
  await sockets[0].answer("auth.login", null, "storage_stalled");
  assert.deepEqual([link.state.value.phase, device.get("token")], ["dialling", "secret"]);
  t.mock.timers.tick(250);
  sockets[1].events.open();
  await sockets[1].answer("auth.login", null, "unauthorized");
  assert.deepEqual([link.state.value.phase, device.get("token")], ["signedOut", null]);
});

test("neither a spent code nor a shared link costs a browser its own token", () => {
  const [device, visit] = [memoryStore(), memoryStore()];
  const credentials = new Credentials(device, visit);
  device.set("token", "own");
  credentials.offered = { code: "spent" };
  credentials.refused();
  assert.deepEqual(credentials.best(), { token: "own" });
  credentials.offered = { token: "shared" };
  credentials.accepted({ access: { ...OWNER, readOnly: true }, token: null });
  assert.deepEqual(credentials.best(), { token: "shared" });
  credentials.refused();
  assert.equal(credentials.best(), null);
  credentials.useOwnLogin();
  assert.deepEqual(credentials.best(), { token: "own" });
});

test("a login is read from a link, a fragment or a bare token, and from nothing else", () => {
  const texts = [
    " https://box.test/t/#code=abc\n",
    "#token=x_y-z",
    "x_y",
    "https://box.test/",
    "#other=1",
    "a b",
    "x".repeat(5000),
  ];
  assert.deepEqual(texts.map(parseLogin), [
    { code: "abc" },
    { token: "x_y-z" },
    { token: "x_y" },
    null,
    null,
    null,
    null,
  ]);
});

test("base paths keep apart in storage, and values outlast a storage that refuses", () => {
  const backing = storage();
  memoryStore(backing, "/a/").set("token", "1");
  assert.deepEqual(
    [memoryStore(backing, "/").names(), memoryStore(backing, "/a/").names()],
    [[], ["token"]],
  );
  const refusing = openStore(() => assert.fail("denied"), "/");
  refusing.set("token", "2");
  assert.deepEqual([refusing.get("token"), refusing.names()], ["2", ["token"]]);
});
