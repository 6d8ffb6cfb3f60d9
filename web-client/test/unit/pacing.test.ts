// Which pane draws when, while someone types.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { PacedScreen } from "../../src/model/pacing";
import { seeded } from "../support/fakes";

beforeEach((t) => t.mock.timers.enable({ apis: ["setTimeout", "Date"] }));

const SIZE = { cols: 80, rows: 24 };

function panes() {
  const lastKey = { screen: null, at: -Infinity };
  return [0, 1].map(() => {
    const drawn: number[] = [];
    const screen = {
      write: ([byte], done) => (drawn.push(byte), done()),
      restore: (_, [byte], done) => (drawn.splice(0, Infinity, byte), done()),
    };
    return { drawn, paced: new PacedScreen(screen, lastKey, Date.now) };
  });
}

test("another pane draws after the echo, and at once when the typing is over", (t) => {
  const [typing, other] = panes();
  const write = ({ paced }, byte: number) => paced.write(Uint8Array.of(byte), () => {});
  write(other, 1);
  typing.paced.typed();
  write(other, 2);
  write(typing, 3);
  t.mock.timers.tick(90);
  typing.paced.typed();
  t.mock.timers.tick(40);
  assert.deepEqual([typing.drawn, other.drawn], [[3], [1]]);
  t.mock.timers.tick(60);
  assert.deepEqual(other.drawn, [1, 2]);
  t.mock.timers.tick(1000);
  write(other, 4);
  assert.deepEqual(other.drawn, [1, 2, 4]);
});

test("whatever is typed where, each write is credited once and soon, and the screen is exact", (t) => {
  for (let seed = 0; seed < 100; seed++) {
    const random = seeded(seed);
    const [typing, other] = panes();
    const owed = new Map<number, number>();
    let expected: number[] = [];
    for (let turn = 0; turn < 250 || owed.size > 0; turn++) {
      const act = turn < 250 ? random(40) : -1;
      const done = () => assert.ok(owed.delete(turn), `seed ${seed}: credited twice`);
      if (act >= 20) (act === 20 ? other : typing).paced.typed();
      else if (act >= 0) {
        owed.set(turn, Date.now());
        expected = act < 3 ? [turn] : [...expected, turn];
        if (act < 3) other.paced.restore(SIZE, Uint8Array.of(turn), done);
        else other.paced.write(Uint8Array.of(turn), done);
      }
      t.mock.timers.tick(10);
      for (const since of owed.values()) assert.ok(Date.now() - since <= 250, `seed ${seed}`);
    }
    assert.deepEqual(other.drawn, expected, `seed ${seed}`);
  }
});
