// The predictor, against a real xterm.js screen and small imitations of the programs that people type into.
import assert from "node:assert/strict";
import { test } from "node:test";
import headless from "@xterm/headless";
import { readCarets } from "../../src/echo/carets";
import { DRAW_TIMEOUT_MS, Predictor } from "../../src/echo/predictor";

const SIZE = { cols: 30, rows: 6, allowProposedApi: true, logLevel: "off" } as const;
const [BACKSPACE, LEFT, RIGHT, HOME] = ["\x7f", "\x1b[D", "\x1b[C", "\x1b[H"];

function newScreen() {
  const term = new headless.Terminal(SIZE);
  const core = (term as unknown as { _core: { writeSync(text: string): void } })._core;
  const row = (y: number) => term.buffer.active.getLine(term.buffer.active.baseY + y);
  return {
    term,
    write: (text: string) => core.writeSync(text),
    rows: () => Array.from({ length: SIZE.rows }, (_, y) => row(y).translateToString()),
  };
}

/** How each kind of program draws its input, with `at` characters before the caret. */
const DRAW = {
  shell: (text: string, at: number) => `\x1b[?25h\r$ ${text}\x1b[K\x1b[${at + 3}G`,
  suggests: (text: string, at: number) =>
    `\x1b[?25h\r> ${text}\x1b[2m${"abc abc".slice(text.length)}\x1b[m\x1b[K\x1b[${at + 3}G`,
  box(text: string, at: number) {
    const all = (text || "a hint").padEnd(25);
    const inside = `${all.slice(0, at)}\x1b[7m${all[at]}\x1b[m${all.slice(at + 1)}`;
    return `\x1b[?25l\x1b[3H\x1b[J│ > ${inside}│\r\n`;
  },
  stars: (text: string) => `\x1b[?25h\rKey: ${"*".repeat(text.length)}\x1b[K`,
  silent: () => "\x1b[?25h\rKey: \x1b[K",
};
type Kind = keyof typeof DRAW;

/** A program, a link that delivers when told, and a page. */
class Session {
  readonly server = newScreen();
  readonly page = newScreen();
  readonly predictor = new Predictor(() => readCarets(this.page.term));
  /** What is on its way to the page. */
  readonly link: (() => void)[] = [];
  now = 0;
  private text = "";
  private at = 0;
  private seq = 0;

  constructor(public kind: Kind) {
    this.draw();
    this.acknowledge();
    this.deliver();
  }

  /** The input's row as it is shown, with `‸` before the caret, or null without an overlay. */
  get shown() {
    const line = this.predictor.prediction?.expected;
    return line ? line.cells.toSpliced(line.x, 0, "‸").join("").trimEnd() : null;
  }

  /** A key that the program does not react to yet. */
  send(key: string) {
    this.predictor.typed(key, this.seq, (this.seq += key.length));
  }

  type(...keys: string[]) {
    for (const key of keys) {
      this.send(key);
      this.react(key);
      this.acknowledge();
    }
    return this;
  }

  react(key: string) {
    const { text, at } = this;
    if (key === "\r") return this.start(this.kind);
    if (key === HOME) this.at = 0;
    else if (key === LEFT) this.at = Math.max(0, at - 1);
    else if (key === RIGHT) this.at = Math.min(text.length, at + 1);
    else if (key === BACKSPACE) {
      this.at = Math.max(0, at - 1);
      this.text = text.slice(0, this.at) + text.slice(at);
    } else if (text.length < 24) this.text = text.slice(0, at) + key + text.slice(this.at++);
    this.draw();
  }

  start(kind: Kind) {
    this.kind = kind;
    this.text = "";
    this.at = 0;
    this.print("\r\n");
    this.draw();
  }

  print(output: string) {
    this.server.write(output);
    this.link.push(() => {
      this.page.write(output);
      this.predictor.changed();
    });
  }

  acknowledge(isPassword = false) {
    const { seq } = this;
    this.link.push(() => this.predictor.acknowledge(seq, isPassword, this.now));
  }

  deliver(count = Infinity) {
    for (const arrive of this.link.splice(0, count)) arrive();
    return this;
  }

  wait(ms: number) {
    this.predictor.expire((this.now += ms));
    return this;
  }

  private draw() {
    this.print(DRAW[this.kind](this.text, this.at));
  }
}

/** A session in which `a` has been typed and confirmed. */
function confirmed(kind: Kind) {
  return new Session(kind).type("a").deliver();
}

test("keys show only once an echo has been acknowledged", () => {
  const session = new Session("shell").type("a", "b", "c");
  assert.equal(session.deliver(1).shown, null);
  assert.equal(session.deliver(1).shown, "$ abc‸");
  assert.equal(session.deliver().shown, null);
});

test("editing keeps the prompt and the border in place", () => {
  const box = confirmed("box").type("c", LEFT, "b", RIGHT, "d", BACKSPACE, LEFT);
  assert.equal(box.shown, `${"│ > ab‸c".padEnd(30)}│`);
  assert.match(box.type(..."z".repeat(30)).shown, /^│ > abz+‸c +│$/);
  assert.equal(confirmed("shell").type(BACKSPACE, BACKSPACE, "b").shown, "$ ‸");
});

test("input after the caret moves along, and a suggestion does not", () => {
  const shell = confirmed("shell").type("b", HOME).deliver().type("c").deliver();
  assert.equal(shell.type("d").shown, "$ cd‸ab");
  const suggests = confirmed("suggests");
  assert.equal(suggests.type("b").shown, "> ab‸c abc");
  assert.equal(suggests.type("z").shown, "> abz‸");
});

test("a slow program has time to draw, and a key that it ignores is taken back", () => {
  const session = confirmed("box");
  session.send("b");
  session.acknowledge();
  assert.match(session.deliver().wait(DRAW_TIMEOUT_MS - 1).shown, /ab‸/);
  assert.equal(session.wait(1).shown, null);
  assert.equal(session.type("c").shown, null);
});

test("the release of a key or a focus report does not hide the next key", () => {
  const session = confirmed("shell");
  session.send("\x1b[97;1:3u");
  session.send("\x1b[I");
  assert.equal(session.type("b").shown, "$ ab‸");
});

test("nothing shows after Enter, a snapshot, the password flag or another prompt", () => {
  const events: Record<string, (session: Session) => void> = {
    enter: (session) => session.send("\r"),
    snapshot: (session) => session.predictor.forget(),
    flag: (session) => session.acknowledge(true),
    "a prompt below the box": (session) => session.print("\r\nPassword: "),
    "a second caret": (session) => session.print("\x1b7\x1b[6HKey: \x1b[7m \x1b[m\x1b8"),
    "a question above": (session) => session.print("\x1b7\x1b[2HYour password?\x1b8"),
    "another prompt in place": (session) => session.print("\x1b7\x1b[3HKey: \x1b8"),
  };
  for (const [name, happen] of Object.entries(events)) {
    const session = confirmed("box");
    happen(session);
    session.deliver().send("s");
    assert.equal(session.shown, null, name);
  }
});

test("whatever was predicted, the screen ends as the server's, and no secret has shown", () => {
  const KINDS = Object.keys(DRAW) as Kind[];
  const EDITS = [BACKSPACE, LEFT, RIGHT, HOME, "\r", "*", " "];
  let predictions = 0;
  for (let seed = 1; seed <= 60; seed++) {
    let state = seed * 7919;
    const below = (limit: number) => (state = (state * 48271) % 0x7fffffff) % limit;
    const session = new Session(KINDS[below(KINDS.length)]);
    for (let step = 0; step < 100; step++) {
      const roll = below(100);
      // Digits are secret, and are typed once the page shows the prompt for them.
      const isSecret = ["stars", "silent"].includes(session.kind);
      const letters = isSecret ? "123" : "abc";
      if (roll < 40) session.type(letters[below(3)]);
      else if (roll < 52) session.type(EDITS[below(EDITS.length)]);
      else if (roll < 88) session.deliver(1 + below(6));
      else if (roll < 93) session.wait(below(2 * DRAW_TIMEOUT_MS));
      else if (roll < 95) session.print("\x1b7\x1b[Hnews\x1b8");
      else if (roll < 96) session.predictor.forget();
      else if (roll < 97) {
        session.send("q");
        session.acknowledge();
      } else {
        session.start(KINDS[below(KINDS.length)]);
        session.deliver();
      }
      if (session.shown) predictions++;
      assert.doesNotMatch(session.shown ?? "", /\d/, `seed ${seed}`);
    }
    session.deliver().wait(DRAW_TIMEOUT_MS);
    assert.equal(session.shown, null, `seed ${seed}`);
    assert.equal(session.predictor.deadline, Infinity, `seed ${seed}`);
    assert.deepEqual(session.page.rows(), session.server.rows(), `seed ${seed}`);
  }
  assert.ok(predictions > 400, `only ${predictions} predictions were shown`);
});
