// Pasted and composed text, on the headless build of xterm.js.
import assert from "node:assert/strict";
import { test } from "node:test";
import { signal } from "@preact/signals-core";
import headless from "@xterm/headless";
import { Input } from "../../src/terminal/input";

function typist() {
  const term = new headless.Terminal({ allowProposedApi: true });
  // The headless build has neither a clipboard nor a keyboard.
  Object.assign(term, { paste: (text) => term.input(text), attachCustomKeyEventHandler() {} });
  const stream = { unsent: signal(0), drops: 0 };
  const sent: string[] = [];
  const input = new Input(term, stream, (data) => {
    sent.push(new TextDecoder().decode(data));
    stream.unsent.value += data.length;
  });
  return { input, stream, sent };
}

test("no control but a tab or a line end is pasted or composed", () => {
  const { input, sent } = typist();
  input.paste("a\x00\x03\x1b[201~\x7f\x9b\t\r\né");
  input.compose("b\x03\x1b\x85", false);
  input.pressWithControl("c");
  assert.deepEqual(sent, ["a␀␃␛[201~\ufffd\ufffd\t\r\né", "b␃␛\ufffd", "\x03"]);
});

test("a composed Enter keeps its distance from text that waited, and is dropped with it", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  for (const dropped of [false, true]) {
    const { input, stream, sent } = typist();
    input.compose("go", true);
    t.mock.timers.tick(5000);
    if (dropped) stream.drops++;
    stream.unsent.value = 0;
    t.mock.timers.tick(100);
    assert.deepEqual(sent, ["go"]);
    t.mock.timers.tick(100);
    assert.deepEqual(sent, dropped ? ["go"] : ["go", "\r"]);
  }
});
