// What becomes of keys and uploads in a long outage.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { Connection } from "../../src/link/connection";
import { Stream } from "../../src/model/stream";
import { Uploads } from "../../src/model/uploads";
import { dialling, FakeSocket, settle } from "../support/fakes";

beforeEach((t) => t.mock.timers.enable({ apis: ["setTimeout", "Date"] }));

const INPUT = 16;

test("only the lines that waited a minute are dropped, and none is cut or sent twice", async (t) => {
  // A string is typed, a number of seconds passes, and the link goes at null.
  const cases: [(string | number | null)[], string, boolean][] = [
    [[null, "y", 61, "ls", "\r", 1], "ls\r", true],
    [["y", null, 61, "ls\r"], "ls\r", true],
    [[null, "a\r", 30, "b\r", 31], "b\r", true],
    [[null, "\x03", 59, "ls\r", 2], "ls\r", true],
    [[null, "cd a && ", 30, "rm *\r", 31], "cd a && rm *\r", false],
    [[null, "composed", 61, "\r", "next"], "next", true],
    [["a\r", 5, "b", null, "c\r", 56, "d\r"], "d\r", true],
    [[null, "a\r", 61], "", true],
  ];
  for (const [steps, arrives, warns] of cases) {
    const warnings = [];
    const stream = new Stream("t_1", null, (text) => warnings.push(text));
    const adapt = (connection) =>
      stream.adapt({ shown: true, connection, incarnation: 1, writable: true });
    const connect = async () => {
      let socket: FakeSocket;
      const ignore = { open() {}, event() {}, ended() {} };
      adapt(new Connection((events) => (socket = new FakeSocket(events)), ignore));
      const attached = { stream: 1, incarnation: 1, resumed: true, inputSeq: 0 };
      await socket.answer("terminal.attach", attached);
      return socket;
    };
    await connect();
    for (const step of steps) {
      if (step === null) adapt(null);
      else if (typeof step === "number") t.mock.timers.tick(step * 1000);
      else stream.type(Buffer.from(step), { cols: 80, rows: 24, theme: null });
    }
    const sent = (await connect()).take(INPUT).map(({ text }) => text);
    // A composed Enter follows its text only while `drops` stays.
    assert.deepEqual(
      [sent.join(""), warnings.length > 0, stream.drops > 0],
      [arrives, warns, arrives === ""],
      JSON.stringify(steps),
    );
  }
});

test("an upload outlasts a long outage, unless it is cancelled or the login ends", async (t) => {
  for (const ending of ["back", "cancel", "signOut"]) {
    const { link, sockets } = dialling();
    await sockets[0].admit();
    const uploads = new Uploads(link);
    const file = { name: "a", size: 1, slice: () => ({ arrayBuffer: async () => [65] }) };
    const path = uploads.send("t_1", file).catch(String);
    await settle();
    sockets[0].events.closed();
    for (let seconds = 0; seconds < 300; seconds += 10) {
      await settle();
      t.mock.timers.tick(10_000);
    }
    assert.equal(uploads.active.value.size, 1);
    if (ending === "back") {
      link.wake();
      await sockets.at(-1).admit();
      await sockets.at(-1).answer("terminal.upload", { path: "/a" });
    } else if (ending === "signOut") link.signOut();
    else uploads.active.value.forEach((upload) => upload.cancel());
    await settle();
    t.mock.timers.tick(20_000);
    assert.equal(await path, ending === "back" ? "/a" : null);
    link.signOut();
  }
});
