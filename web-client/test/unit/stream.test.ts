// The pane's states, and the numbering of its input.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { FRAME_DATA_BYTES, INPUT_WINDOW } from "../../src/generated/protocol";
import { Connection } from "../../src/link/connection";
import { Outbox } from "../../src/model/outbox";
import { step, waysOut } from "../../src/model/pane";
import { Sizing } from "../../src/model/sizing";
import { Stream } from "../../src/model/stream";
import { FakeSocket, seeded } from "../support/fakes";

beforeEach((t) => t.mock.timers.enable({ apis: ["setTimeout", "Date"] }));

const [OUTPUT, BEGIN, DATA, FINISH, INPUT, CREDIT, DETACH] = [1, 2, 3, 4, 16, 17, 19];
const LOOK = { cols: 80, rows: 24, theme: null };
const utf8 = (text) => new TextEncoder().encode(text);

function viewer() {
  const [parsed, warnings] = [[], []];
  const screen = {
    write: (_, done) => parsed.push(done),
    restore: (_, __, done) => parsed.push(done),
  };
  const stream = new Stream("t_1", screen, (text) => warnings.push(text));
  const connect = (incarnation = 1) => {
    let socket: FakeSocket;
    const connection = new Connection((events) => (socket = new FakeSocket(events)), {
      open() {},
      event() {},
      ended() {},
    });
    stream.adapt({ shown: true, connection, incarnation, writable: true });
    return socket;
  };
  const attach = (socket, more = {}) =>
    socket.answer("terminal.attach", {
      stream: 1,
      incarnation: 1,
      resumed: false,
      inputSeq: 0,
      ...more,
    });
  const snapshot = (socket, offset, history) => {
    socket.frame(BEGIN, offset, [0, 80, 0, 24, history ? 1 : 0]);
    socket.frame(DATA, 0, utf8("screen"));
    socket.frame(FINISH, 0);
  };
  return { stream, connect, attach, snapshot, parsed, warnings };
}

test("every state that a pane can reach leads to live, and each that is at rest offers a button", () => {
  const events = [
    ...[true, false].flatMap((shown) =>
      [true, false].map((reachable) => ({ type: "inputs", shown, reachable })),
    ),
    ...["caughtUp", "ended", "broke", "missing", "retry"].map((type) => ({ type, reason: "why" })),
  ];
  const reach = (from) => {
    const states = new Map([[from.name, from]]);
    for (const state of states.values()) {
      for (const next of events.map((event) => step(state, event)))
        if (!states.has(next.name)) states.set(next.name, next);
    }
    return states;
  };
  const all = reach({ name: "parked" });
  assert.equal(all.size, 7);
  for (const state of all.values()) {
    assert.ok(reach(state).has("live"), state.name);
    assert.equal(
      waysOut(state).includes("close"),
      ["failed", "ended", "gone"].includes(state.name),
      state.name,
    );
  }
});

test("input arrives once and within the window, however frames and acknowledgements are lost", () => {
  for (let seed = 0; seed < 100; seed++) {
    const random = seeded(seed);
    const outbox = new Outbox();
    const [typed, taken] = [[], []];
    let [count, acknowledged, wire] = [0, 0, []];
    const deliver = ({ seq, data }) => {
      assert.ok(seq <= count, `seed ${seed}: a gap`);
      taken.push(data.subarray(count - seq));
      count = Math.max(count, seq + data.length);
    };
    for (let turn = 0; turn < 60 || outbox.length > 0; turn++) {
      const act = turn < 60 ? random(5) : 1 + (turn % 2);
      if (act === 0)
        outbox.push(
          typed[
            typed.push(Buffer.alloc(random(2) ? 1 + random(5) : random(150_000), `${turn},`)) - 1
          ],
        );
      else if (act === 2) outbox.acknowledge((acknowledged = count));
      else if (act === 3) [wire, acknowledged] = [(assert.ok(outbox.rewind(count)), []), count];
      else if (wire.length > 0) deliver(wire.shift());
      for (let frame; (frame = outbox.take()); wire.push(frame)) {
        assert.ok(
          frame.data.length <= FRAME_DATA_BYTES &&
            frame.seq + frame.data.length - acknowledged <= INPUT_WINDOW,
          `seed ${seed}`,
        );
      }
    }
    assert.ok(Buffer.concat(taken).equals(Buffer.concat(typed)), `seed ${seed}`);
  }
});

test("a stream resumes only from a screen that holds its history", async () => {
  const { connect, attach, snapshot } = viewer();
  let socket = connect();
  await attach(socket);
  snapshot(socket, 100, false);
  socket = connect();
  assert.equal((await attach(socket)).resume, undefined);
  snapshot(socket, 100, true);
  socket.frame(OUTPUT, 100, utf8("more"));
  socket.frame(BEGIN, 900, [0, 80, 0, 24, 1]);
  assert.deepEqual((await attach(connect())).resume, { incarnation: 1, offset: 104 });
});

test("credit is given for what has been parsed, and waits behind a snapshot", async () => {
  const { connect, attach, snapshot, parsed } = viewer();
  const socket = connect();
  const credits = () => socket.take(CREDIT).map(({ position }) => position);
  await attach(socket);
  snapshot(socket, 0, true);
  assert.deepEqual(credits(), [6]);
  snapshot(socket, 0, true);
  socket.frame(OUTPUT, 0, utf8("abc"));
  assert.deepEqual(credits(), []);
  for (const done of parsed) done();
  assert.deepEqual(credits(), [12, 15]);
});

test("input is dropped, and the user told, after a restart, a long wait or a forgotten count", async (t) => {
  const cases = [
    [
      /restarted/,
      ({ connect, attach }) =>
        (socket) =>
          attach((socket.next = connect(2)), { incarnation: 2 }),
    ],
    [
      /over a minute and may not have arrived/,
      ({ connect, attach }) =>
        (socket) => (t.mock.timers.tick(61_000), attach((socket.next = connect()))),
    ],
    [
      /lost count/,
      ({ connect, attach }) =>
        (socket) =>
          attach((socket.next = connect()), { inputSeq: 2 }),
    ],
  ];
  for (const [warning, mishap] of cases) {
    const pane = viewer();
    const socket = pane.connect();
    await pane.attach(socket, { inputSeq: 5, resumed: true });
    pane.stream.type(utf8("rm -r"), LOOK);
    await mishap(pane)(socket);
    assert.match(pane.warnings.join(), warning);
    pane.stream.type(utf8("ls"), LOOK);
    assert.deepEqual(
      socket.next.take(INPUT).map(({ text }) => text),
      ["ls"],
    );
  }
});

test("an attach that hangs fails and is tried again, and its late stream is given back", async (t) => {
  const { stream, connect, attach } = viewer();
  const socket = connect();
  t.mock.timers.tick(15_000);
  assert.equal(stream.state.value.name, "failed");
  await attach(socket);
  assert.equal(socket.take(DETACH).length, 1);
  t.mock.timers.tick(500);
  await socket.answer("terminal.attach", null, "not_found");
  assert.equal(stream.state.value.name, "gone");
});

test("a viewer leads the size from when it types until another does", () => {
  const sizing = new Sizing(null);
  const size = (cols) => ({ cols, rows: 30 });
  sizing.room.value = size(45);
  sizing.observe(size(200));
  assert.deepEqual([sizing.due(), sizing.foreign.value], [false, true]);
  assert.deepEqual(sizing.take(), size(45));
  sizing.room.value = size(90);
  sizing.observe(size(45));
  assert.deepEqual([sizing.due(), sizing.foreign.value], [true, false]);
  sizing.observe(sizing.take());
  assert.equal(sizing.due(), false);
  sizing.observe(size(200));
  assert.deepEqual([sizing.due(), sizing.foreign.value], [false, true]);
});
