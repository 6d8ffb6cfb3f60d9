// The page's two halves of pacing, joined to each other.
import assert from "node:assert/strict";
import { test } from "node:test";
import { encode } from "../../src/link/frame";
import { Receiver } from "../../src/link/receiver";
import { Sender } from "../../src/link/sender";
import { seeded } from "../support/fakes";

test("texts and pastes arrive whole and in order, and a still link holds little", () => {
  for (let seed = 0; seed < 20; seed++) {
    const random = seeded(seed);
    let now = 0;
    const wire: (string | Uint8Array)[] = [];
    const sender = new Sender(
      (message) => wire.push(message),
      () => now,
    );
    const acknowledger = new Sender((ack) =>
      sender.handleAck(Number(new DataView((ack as Uint8Array).buffer).getBigUint64(9))),
    );
    const receiver = new Receiver(acknowledger);
    for (const end of [sender, acknowledger]) end.handleAck(0);

    const sent = { texts: [] as string[], typed: "" };
    for (let step = 0; step < 10; step++) {
      sent.texts.push(`${step}${"€".repeat(2000 + random(20_000))}`);
      sender.sendText(sent.texts[step]);
      const keys = String(step).repeat(random(2) ? 1 : 32_768);
      const data = new TextEncoder().encode(keys);
      sender.sendFrame(encode(1, 1, { kind: "input", seq: sent.typed.length, data }));
      sent.typed += keys;
    }
    assert.ok(wire.reduce((sum, { length }) => sum + length, 0) < 17_000);

    const arrived = { texts: [] as string[], typed: "" };
    for (let message; (message = wire.shift()); now += random(80)) {
      const whole = receiver.receive(typeof message === "string" ? message : message.buffer);
      if (typeof whole === "string") arrived.texts.push(whole);
      else if (whole) {
        assert.equal(Number(new DataView(whole).getBigUint64(9)), arrived.typed.length);
        arrived.typed += new TextDecoder().decode(whole.slice(17));
      }
    }
    assert.deepEqual([arrived, receiver.progress()], [sent, null]);
  }
});
