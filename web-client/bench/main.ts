// Measures the first load, and key-to-paint time beside a flood: `npm run bench`.
import assert from "node:assert/strict";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import { launch } from "../test/support/browser";
import { becomes } from "../test/support/wait";
import { pane, shows, World } from "../test/support/world";
import { percentile, summary } from "./percentile";

const LISTED = 200;
const ROUNDS = 3;
const KEYS_PER_ROUND = 80;
const TARGET_BYTES = 300_000;
const TARGET_RATIO = 3;

/** Every byte that a first visit receives over HTTP, headers included, up to a terminal's prompt. */
async function firstLoad(world: World, renderer: "dom" | "webgl") {
  const page = await world.blank();
  await page.addInitScript(
    (settings) => localStorage.setItem("berth:/:settings", settings),
    JSON.stringify({ renderer }),
  );
  const answers = [];
  page.on("requestfinished", (request) => answers.push(request));
  await page.goto(new URL(`#token=${world.server.token}`, world.server.url).href);
  await page.locator(".xterm").first().waitFor();
  await page.waitForLoadState("networkidle");
  const sizes = await Promise.all(answers.map((request) => request.sizes()));
  const brotli = sizes.reduce(
    (sum, size) => sum + size.responseBodySize + size.responseHeadersSize,
    0,
  );
  // Over plain HTTP from another machine, browsers ask for gzip only.
  const gzipped = await Promise.all(
    answers.map((request) => fetch(request.url(), { headers: { "accept-encoding": "gzip" } })),
  );
  const headers = sizes.reduce((sum, size) => sum + size.responseHeadersSize, 0);
  const gzip = gzipped.reduce(
    (sum, answer) => sum + Number(answer.headers.get("content-length")),
    headers,
  );
  console.log(
    `first load, ${renderer} renderer: ${brotli} bytes with brotli, ${gzip} with gzip, ${answers.length} requests (target ${TARGET_BYTES})`,
  );
  if (gzip > TARGET_BYTES) process.exitCode = 1;
  return page;
}

/** Eight panes in two rows. */
async function grid({ server }: World) {
  const ids = [(await server.call("terminal.create", {})).id];
  for (const direction of ["down", "right", "right"] as const) {
    for (const id of ids.slice())
      ids.push((await server.call("terminal.split", { id, direction })).id);
  }
  return ids;
}

/** From a key's own timestamp until the frame that holds its echo has been painted. */
async function keyToPaint(page: Page, id: string) {
  const times = [];
  for (let count = 0; count < KEYS_PER_ROUND; count++) {
    const probe = await pane(page, id)
      .locator(".xterm-rows")
      .evaluateHandle((rows) => {
        const before = rows.textContent.trim();
        let pressed: number;
        addEventListener("keydown", (event) => (pressed = event.timeStamp), {
          capture: true,
          once: true,
        });
        const painted = new Promise<number>((resolve) => {
          const observer = new MutationObserver(() => {
            if (rows.textContent.trim() === before) return;
            observer.disconnect();
            // xterm.js draws in an animation frame, and a task that is queued there follows the paint.
            setTimeout(() => resolve(performance.now() - pressed));
          });
          observer.observe(rows, { childList: true, subtree: true });
        });
        return { painted };
      });
    await page.keyboard.press(count % 2 === 0 ? "x" : "Backspace");
    times.push(await probe.evaluate(({ painted }) => painted));
    // So that keys do not fall in step with the frames.
    await sleep(20 + Math.random() * 30);
  }
  return times;
}

const load = os.loadavg()[0];
const world = new World(await launch());
await world.start();
try {
  const { server } = world;
  const visible = await grid(world);
  const [typing, flooding] = [visible[0], visible.at(-1)];
  // Where there is a GPU, the first view fetches its renderer too.
  await (await firstLoad(world, "webgl")).context().close();
  for (let count = visible.length; count < LISTED; count++) await server.run(`agent ${count}`, "");
  const page = await firstLoad(world, "dom");
  await becomes(() => page.locator(".terminal-row").count(), LISTED);
  await becomes(() => page.locator(".pane[data-state=live]").count(), visible.length);
  for (const chip of visible.map((id) => pane(page, id).getByRole("button", { name: /Fit here/ })))
    await chip.click();
  await pane(page, typing).click();

  const [idle, flooded] = [[], []];

  for (let round = 0; round < ROUNDS; round++) {
    idle.push(...(await keyToPaint(page, typing)));
    await server.call("terminal.send", {
      id: flooding,
      text: "clear; seq 999999999999",
      enter: true,
    });
    await shows(page, /^\d{6,}$/m, flooding);
    const before = await pane(page, flooding).textContent();
    flooded.push(...(await keyToPaint(page, typing)));
    assert.notEqual(await pane(page, flooding).textContent(), before, "the flood was not drawn");
    await server.call("terminal.send", { id: flooding, keys: ["ctrl-c"] });
    await server.call("terminal.wait", { id: flooding, for: "idle", idle: "2s" });
  }
  assert.deepEqual(world.faults, []);

  const ratio = percentile(flooded, 0.95) / percentile(idle, 0.95);
  console.log(
    `${os.availableParallelism()} cores, load ${load.toFixed(1)} before and ${os.loadavg()[0].toFixed(1)} after`,
  );
  console.log(
    `key to paint, idle: ${summary(idle)}\nkey to paint, beside a flood: ${summary(flooded)}`,
  );
  console.log(`ratio of p95: ${ratio.toFixed(2)} (target ${TARGET_RATIO})`);
  if (ratio > TARGET_RATIO) process.exitCode = 1;
} finally {
  await world.stop();
  await world.browser.close();
}
