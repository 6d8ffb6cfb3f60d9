// The reference for the screen model's tests: one JSON request a line in, one answer a line out.
// Each request holds a stream and others that must leave @xterm/headless in the same state.
import { createInterface } from "node:readline";
import { run } from "./state";

function difference(expected, actual) {
  for (const [name, value] of expected) {
    const [wanted, got] = [JSON.stringify(value), JSON.stringify(actual.get(name))];
    if (wanted !== got) return `${name}\nexpected ${wanted}\n     got ${got}`;
  }
  return null;
}

for await (const line of createInterface({ input: process.stdin })) {
  const { cols, rows, scrollback, reference, others } = JSON.parse(line);
  const play = (hex) => run(cols, rows, scrollback, Buffer.from(hex, "hex"));
  const expected = play(reference);
  const results = others.map(play).map(({ state, effects }) => ({ difference: difference(expected.state, state), effects }));
  process.stdout.write(`${JSON.stringify({ screen: expected.screen, results })}\n`);
}
