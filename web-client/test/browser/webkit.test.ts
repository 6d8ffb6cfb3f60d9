// One pass through the page in WebKitGTK, which Playwright cannot drive.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { startStandIn, withProfiles } from "../support/agents";
import { Relay } from "../support/relay";
import { write } from "../support/repo";
import { Server } from "../support/server";
import { becomes, eventually, PATIENCE_MS } from "../support/wait";
import { CONTROL, ENTER, SHIFT, WebKit } from "../support/webkit";
import { assertAligned, rightEdges, WIDE_ROWS } from "../support/wide-text";

test("WebKit: from the login to a review", { timeout: 20 * PATIENCE_MS }, async (t) => {
  const [server, page] = [new Server(), new WebKit()];
  const relay = new Relay(() => server.url);
  t.after(async () => {
    page.stop();
    relay.stop();
    await server.stop();
  });
  await server.start();
  await relay.start();
  const repo = await withProfiles(server);
  const has = (selector: string, pattern: RegExp) =>
    eventually(async () => {
      const text = (await page.texts(selector)).join("\n");
      assert.match(text.replaceAll("\u00a0", " ").replace(/ +$/gm, "").trimEnd(), pattern);
    });
  const shows = (pattern: RegExp) => has(".pane.focused .xterm-rows > div", pattern);
  const counts = (selector: string, count: number) =>
    becomes(async () => (await page.texts(selector)).length, count);
  const chord = (key: string) => page.press(CONTROL, SHIFT, key);

  await page.start().catch((error) => assert.fail(`WebKit did not start: ${error}\n${page.log}`));

  // Logging in, and a shell.
  await page.open(relay.url);
  await counts("[name=secret]:focus", 1);
  await page.type(server.token + ENTER);
  await counts(".workbench", 1);
  await chord(ENTER);
  // WebKit hides that its WebGL is emulated, so the page starts with it. Only the DOM has rows to read.
  await counts(".xterm-screen canvas:not([class])", 1);
  await page.click("Settings");
  await page.click("DOM");
  await page.click("Close dialog");
  await shows(/^\$/);
  await page.type(`echo $((6 * 7)) ways${ENTER}`);
  await shows(/^42 ways$/m);

  // Wide characters.
  write(server.home, { wide: `${WIDE_ROWS.join("\n")}\n` });
  await page.type(`cat ~/wide${ENTER}`);
  await shows(new RegExp(WIDE_ROWS.join("\n")));
  await assertAligned(() => page.evaluate(rightEdges));

  // The clipboard. Whether WebKit asks for a press depends on how long ago the last key was.
  await page.type(`printf '\\e]52;c;${Buffer.from("echo 日本語").toString("base64")}\\a'${ENTER}`);
  await eventually(async () => {
    const notices = (await page.texts(".notice")).join();
    if (notices.includes("Ready to copy")) await page.click("Copy");
    else assert.match(notices, /Copied/);
  });
  await counts(".pane.focused textarea:focus", 1);
  await chord("v");
  await shows(/^\$ echo 日本語$/m);
  await page.type(ENTER);
  await shows(/^日本語$/m);

  // A split, and a second tab.
  await chord("d");
  await counts(".pane", 2);
  await shows(/^\$$/);
  await page.type(`kept=yes; echo right${ENTER}`);
  await shows(/^right$/m);
  await chord(ENTER);
  await counts(".tab", 2);
  await shows(/^\$$/);
  await chord("[");
  await shows(/^right$/m);

  // A cut link, and a gateway that is killed.
  relay.cut();
  await has("body", /Reconnecting\./);
  await page.type(`echo offline${ENTER}`);
  relay.mend();
  await shows(/^offline$/m);
  await server.kill("SIGKILL");
  await has("body", /Reconnecting\./);
  await server.start();
  await page.type(`echo kept: $kept${ENTER}`);
  await shows(/^kept: yes$/m);

  // An agent's question, and its diff.
  const id = await startStandIn(server, repo);
  await page.click("fixer");
  await shows(/started/);
  await server.call("agent.tell", { id, text: "ask" });
  await page.click("No");
  await becomes(() => fs.readFileSync(`${server.home}/answers`, "utf8"), "3\n");
  write((await server.call("terminal.show", { id })).cwd, { "cart.js": "const sum = 0;\n" });
  await chord("g");
  await has(".patch .added .hljs-keyword", /^const$/);
  assert.deepEqual(await page.faults(), []);
});
