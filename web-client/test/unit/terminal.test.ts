// Snapshots, links and keys, on the headless build of xterm.js.
import assert from "node:assert/strict";
import { test } from "node:test";
import headless from "@xterm/headless";
import { rank } from "../../src/model/fuzzy";
import { emulationOptions, installEmulation } from "../../src/terminal/emulation";
import { trackKitty } from "../../src/terminal/keyboard";
import { kittyBytes } from "../../src/terminal/kitty";
import { findLinks } from "../../src/terminal/links";
import { restoreSnapshot } from "../../src/terminal/screen";
import { shortcutOf } from "../../src/ui/shortcuts";

function emulator(cols = 20) {
  const term = new headless.Terminal({ ...emulationOptions, cols, rows: 8, logLevel: "off" });
  installEmulation(term);
  return { term, write: (data) => new Promise<void>((done) => term.write(data, done)) };
}

test("a snapshot replaces a screen that was cut anywhere, even inside a sequence or a character", async () => {
  const before = Buffer.from(
    "old\r\n\x1b[?1049h\x1b[?2004h\x1b[31m漢\x1b]2;title\x07\x1bP1$q\x1b\\\x1b(0q",
  );
  for (let cut = 0; cut <= before.length; cut++) {
    const { term } = emulator();
    term.write(before.subarray(0, cut));
    await new Promise<void>((done) =>
      restoreSnapshot(term, { cols: 5, rows: 2 }, Buffer.from("quite new"), done),
    );
    const { active } = term.buffer;
    const lines = Array.from({ length: active.length }, (_, y) =>
      active.getLine(y).translateToString(true),
    );
    const state = [
      lines,
      active.type,
      term.modes.bracketedPasteMode,
      active.getLine(0).getCell(0).isAttributeDefault(),
    ];
    assert.deepEqual(state, [["quite", " new"], "normal", false, true], `cut at ${cut}`);
  }
});

test("a link is whole from each of its rows, wrapped by the terminal or by the program", async () => {
  const url = "https://example.com/a_(b)?code=0123456789&state=x";
  for (const text of [`漢 (${url}).`, url.replace(/.{20}/g, "$&\r\n")]) {
    const { term, write } = emulator();
    await write(`${text}\r\nnext`);
    const found = [0, 1, 2, 3].map((y) =>
      findLinks(term.buffer.active, 20, y).map((link) => link.text),
    );
    assert.deepEqual(found, [[url], [url], [url], []]);
  }
});

test("a local address is a link without its scheme, but not as the end of another name", async () => {
  for (const [line, expected] of [
    ["at localhost:3000.", ["http://localhost:3000"]],
    ["(0.0.0.0:80/a?b)", ["http://0.0.0.0:80/a?b"]],
    ["tcp://localhost:5432 a.localhost:1 me@127.0.0.1:22 localhost:x", []],
    ["http:// https://", []],
  ] as const) {
    const { term, write } = emulator(80);
    await write(line);
    const found = findLinks(term.buffer.active, 80, 0).map((link) => link.text);
    assert.deepEqual(found, expected, line);
  }
});

test("an emoji is as wide as in the worker that sent the snapshot", async () => {
  const { term, write } = emulator();
  for (const [snapshot, width] of [
    ["\x1b[H", 4],
    ["\x1b[?23785l\x1b[H", 2],
    ["\x1b[H", 4],
  ] as const) {
    restoreSnapshot(term, { cols: 20, rows: 8 }, Buffer.from(snapshot), () => {});
    await write("\x1bc👍🏽");
    assert.equal(term.buffer.active.cursorX, width);
  }
});

test("the kitty protocol is on only while a program asks for it", async () => {
  const { term, write } = emulator();
  const usesKitty = trackKitty(term, () => {});
  for (const [output, kitty] of [
    ["", false],
    ["\x1b[>1u", true],
    ["\x1b[?1049h", false],
    ["\x1b[?1049l", true],
    ["\x1b[<u", false],
    ["\x1b[?1049h\x1b[>1u\x1b[?1049l\x1b[?1049h", false],
    ["\x1b[=1u", true],
    ["\x1bc", false],
  ]) {
    await write(output);
    assert.equal(usesKitty(), kitty, JSON.stringify(output));
  }
});

test("under the kitty protocol, keys that type text or belong to the browser are left alone", () => {
  const optionL = { key: "@", code: "KeyL", altKey: true };
  const altGrQ = { key: "@", ctrlKey: true, altKey: true, getModifierState: () => true };
  assert.equal(kittyBytes(optionL, true), null);
  assert.equal(kittyBytes(altGrQ, false), null);
  assert.equal(kittyBytes({ key: "V", ctrlKey: true, shiftKey: true }, false), null);
  assert.equal(kittyBytes({ key: "ArrowLeft", metaKey: true }, true), null);
  assert.equal(kittyBytes({ key: "с", code: "KeyC", ctrlKey: true }, false), "\x1b[99;5u");
});

test("no shortcut takes a key that means something to a terminal", () => {
  const chord = (key, code, held) =>
    shortcutOf({ key, code, ...Object.fromEntries(held.map((name) => [`${name}Key`, true])) });
  for (const letter of "ABCDEFGHIJKLMNOPQRSTUVWXYZ") {
    for (const held of [["ctrl"], ["alt"], ["shift"], ["ctrl", "alt"], ["alt", "shift"]])
      assert.equal(chord(letter, `Key${letter}`, held), null);
  }
  for (const [key, code] of [
    ["_", "Minus"],
    ["^", "BracketLeft"],
    ["ArrowLeft", "ArrowLeft"],
  ])
    assert.equal(chord(key, code, ["ctrl", "shift"]), null);
  assert.deepEqual(
    [chord("K", "KeyV", ["ctrl", "shift"]), chord("Л", "KeyK", ["ctrl", "shift"])],
    ["palette", "palette"],
  );
});

test("the palette ranks a beginning over a word over scattered letters", () => {
  const texts = ["set up a list", "unsplit", "no", "Do split", "Split right"];
  assert.deepEqual(rank("split", texts, String), [
    "Split right",
    "Do split",
    "unsplit",
    "set up a list",
  ]);
});
