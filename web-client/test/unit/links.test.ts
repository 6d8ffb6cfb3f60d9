// Where a link begins and ends, on the headless build of xterm.js.
import assert from "node:assert/strict";
import { test } from "node:test";
import headless from "@xterm/headless";
import { emulationOptions, installEmulation } from "../../src/terminal/emulation";
import { findLinks } from "../../src/terminal/links";
import { seeded } from "../support/fakes";

/** The links that each row of `text` offers. */
async function linksByRow(text: string, cols: number) {
  const term = new headless.Terminal({ ...emulationOptions, cols, rows: 2, scrollback: 2000 });
  installEmulation(term);
  await new Promise<void>((done) => term.write(text, done));
  const { active } = term.buffer;
  const found = Array.from({ length: active.length }, (_, y) => findLinks(active, cols, y));
  term.dispose();
  return found;
}

async function links(text: string, cols: number) {
  const found = await linksByRow(text, cols);
  return [...new Set(found.flat().map((link) => link.text))];
}

test("a link is whole on each of its rows and no more, whatever surrounds it", async () => {
  const hosts = ["https://example.com", "http://[::1]:80", "https://u@münchen.de", "http://a:1"];
  const parts = "/a /b_(c) /漢字 /x.y ?q=1 &r[]=2 %20 #top /~me /a,b /*/c /-_ /@v1:2".split(" ");
  const frames = [
    ..."|. |, |，然后 |。 （|）和 「|」 “|” «|» **|** **|**: *|* _|_ ~~|~~ `|`s <|>".split(" "),
    ..."(|) (|). (|)'s [a](|)b [|] {|} |… |—so |✅ │|│ |?! |\\n".split(" "),
  ].map((frame) => frame.split("|"));
  frames.push(["|", "|b|"]);
  for (let seed = 0; seed < 200; seed++) {
    const random = seeded(seed);
    const pick = (list) => list[random(list.length)];
    const path = Array.from({ length: random(seed % 100 ? 12 : 600) }, () => pick(parts));
    const url = `${pick(hosts)}/${path.join("")}z`;
    const [before, after] = pick(frames);
    const text = `${"x".repeat(random(30))} ${before}${url}${after} more\r\nnext`;
    const found = await linksByRow(text, 12 + random(70));
    const link = found.flat()[0];
    assert.equal(link?.text, url, `seed ${seed}`);
    const { start, end } = link.range;
    const expected = found.map((_, y) => (y + 1 >= start.y && y < end.y ? [link] : []));
    assert.deepEqual(found, expected, `seed ${seed}`);
  }
});

test("a link that fills its row takes the next row only if that reads like its rest", async () => {
  const url = "https://example.com/abcd";
  const others = "Done.|next|and then|$ ls|me@box:~/a$ |(venv) $|- item|2. Open|[1] 42|---|完成";
  for (const next of others.split("|"))
    assert.deepEqual(await links(`${url}\r\n${next}`, url.length), [url], next);
  for (const [next, rest] of [
    ["ef/12 and then", "ef/12"],
    ["123", "123"],
    ["ef.html.", "ef.html"],
    [`  ${"e".repeat(22)}\r\n  fg`, `${"e".repeat(22)}fg`],
  ])
    assert.deepEqual(await links(`${url}\r\n${next}`, url.length), [url + rest], next);
  assert.deepEqual(await links(`${url}\r\nlocalhost:80`, url.length), [url, "http://localhost:80"]);
});

test("a link ends at the text that follows its host, and one beyond reach is not offered cut", async () => {
  assert.deepEqual(await links("localhost:3000を開く [http://a.b](http://c.d)", 80), [
    "http://localhost:3000",
    "http://a.b",
    "http://c.d",
  ]);
  assert.deepEqual(await links(`https://a.b/${"c".repeat(60_000)}`, 4000), []);
});
