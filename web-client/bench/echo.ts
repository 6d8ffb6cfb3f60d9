// Measures key-to-paint time on a 200 ms link against that on loopback: `npm run bench:echo`.
import assert from "node:assert/strict";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import { launch } from "../test/support/browser";
import { warmUp } from "../test/support/echo";
import { pane, shows, World } from "../test/support/world";
import { percentile, summary } from "./percentile";

const ROUND_TRIP_MS = 200;
const TARGET_RATIO = 1.5;
const LINES = 3;
/** Every key counts, also the first ones of a line, which wait for their real echo. */
const LINE = "abcdefghijklmnopqrstuvw".repeat(3);

/** From a key's own timestamp until a frame that shows its letter, predicted or real, is painted. */
async function keyToPaint(page: Page, typed: string) {
  const probe = await pane(page)
    .locator(".xterm-screen")
    .evaluateHandle((screen, text) => {
      let pressed: number;
      addEventListener("keydown", (event) => (pressed = event.timeStamp), {
        capture: true,
        once: true,
      });
      const painted = new Promise<number>((resolve) => {
        const afterPaint = () => setTimeout(() => resolve(performance.now() - pressed));
        const shown = (part: string) => screen.querySelector(part)?.textContent.trim() ?? "";
        const observer = new MutationObserver(() => {
          // xterm.js draws in an animation frame. The overlay changes at once, and waits for the next.
          if (shown(".xterm-rows").endsWith(text)) afterPaint();
          else if (shown(".predictions").endsWith(text.at(-1))) requestAnimationFrame(afterPaint);
          else return;
          observer.disconnect();
        });
        observer.observe(screen, { childList: true, subtree: true });
      });
      return { painted };
    }, typed);
  await page.keyboard.press(typed.at(-1));
  return probe.evaluate(({ painted }) => painted);
}

async function measure(world: World, delayMs: number) {
  world.relay.delay.ms = delayMs;
  const page = await world.open();
  await shows(page, /^\$/);
  // The page takes about a second to find out that its link is slow.
  if (delayMs > 0) await warmUp(page);
  const times = [];
  for (let line = 0; line < LINES; line++) {
    await page.keyboard.type("-");
    await shows(page, /-$/);
    await page.keyboard.press("Control+U");
    await shows(page, /^\$$/);
    for (let length = 1; length <= LINE.length; length++) {
      times.push(await keyToPaint(page, LINE.slice(0, length)));
      // A quick typist, whose keys do not fall in step with the frames.
      await sleep(60 + Math.random() * 60);
    }
  }
  await page.context().close();
  return times;
}

const world = new World(await launch());
await world.start();
try {
  await world.server.call("terminal.create", {});
  const near = await measure(world, 0);
  const far = await measure(world, ROUND_TRIP_MS);
  assert.deepEqual(world.faults, []);
  const ratios = [0.5, 0.95].map((share) => percentile(far, share) / percentile(near, share));
  const late = far.filter((time) => time >= ROUND_TRIP_MS).length;
  console.log(`${os.availableParallelism()} cores, load ${os.loadavg()[0].toFixed(1)}`);
  console.log(`key to paint, loopback: ${summary(near)}`);
  console.log(`key to paint, ${ROUND_TRIP_MS} ms link: ${summary(far)}`);
  console.log(`keys that took the round trip: ${late} of ${far.length}`);
  console.log(
    `key to paint on a ${ROUND_TRIP_MS} ms link over that on loopback: p50 ${ratios[0].toFixed(2)}, p95 ${ratios[1].toFixed(2)} (target ${TARGET_RATIO})`,
  );
  if (Math.max(...ratios) > TARGET_RATIO) process.exitCode = 1;
} finally {
  await world.stop();
  await world.browser.close();
}
