// Text stays in sight: in a pane too small for its terminal, above a strip, and through a resize.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { PHONE } from "../support/browser";
import { becomes, eventually } from "../support/wait";
import { button, centre, newShell, pane, rows, scenarios, shows } from "../support/world";

const scenario = scenarios();
const LARGE = { cols: 200, rows: 50 };

/** Waits until a row with this text is on the screen from top to bottom, with nothing over it. */
function inSight(page: Page, text: string) {
  const row = pane(page).locator(".xterm-rows > div", { hasText: text }).last();
  const isClear = (element: Element) => {
    const host = element.closest(".terminal-host");
    const { top, bottom, left, right } = element.getBoundingClientRect();
    const end = Math.min(right, host.getBoundingClientRect().right - 20);
    return [left + 2, (left + end) / 2, end - 2].every((x) =>
      [top + 2, bottom - 2].every((y) => host.contains(document.elementFromPoint(x, y))),
    );
  };
  return eventually(async () => assert.ok(await row.evaluate(isClear), `${text} is hidden`));
}

scenario("a phone shows a large terminal's latest rows, and all of its own keys", async (world) => {
  const { server } = world;
  await server.run("full", "seq 400; printf 'Proceed? '", LARGE);
  await server.run("parked", "printf 'Heading\\e[50H'", LARGE);
  const page = await world.open({ ...PHONE, viewport: { width: 720, height: 360 } });
  await inSight(page, "Proceed?");
  assert.doesNotMatch(await button(page, /Fit here/).getAttribute("title"), /viewer/);

  await page.locator(".xterm-helper-textarea").press("Shift+PageUp");
  await button(page, "Latest").waitFor();
  await page.locator(".terminal-host").evaluate((host) => host.scrollTo(200, 0));
  await button(page, "Latest").tap();
  await inSight(page, "Proceed?");
  await page.mouse.move(100, 100);
  await page.mouse.wheel(0, -100);
  await button(page, "Latest").tap();
  await page.setViewportSize({ width: 320, height: 568 });
  await inSight(page, "Proceed?");
  await becomes(() => button(page, "Latest").count(), 0);

  await page.keyboard.press("Control+Shift+F");
  await page.getByLabel("Find in the terminal").fill("355");
  await page.getByText("1 of 1").waitFor();
  await button(page, "Close search").tap();
  await inSight(page, "355");

  await page.getByLabel("Compose").fill("y");
  for (const name of ["Send", "Backspace"]) {
    const { x, width } = await button(page, name).boundingBox();
    assert.ok(x + width <= 320, `${name} is cut off`);
  }
  await page.keyboard.press("Control+Shift+]");
  await inSight(page, "Heading");
});

scenario("strips cover no row and resize nothing, also once the pane has ended", async (world) => {
  const { server } = world;
  const env = { NODE: process.execPath, HOG: "Buffer.alloc(200 << 20, 1); for (;;);" };
  const script = `read; "$NODE" -e "$HOG"; seq 99; printf 'Again? '; read; printf 'Last words'; exit 1`;
  const { id } = await server.run("build", script, { env, memoryMax: "100M" });
  const page = await world.open(PHONE);
  await button(page, /Fit here/).tap();
  await eventually(async () => assert.ok((await server.size(id)).cols < 60));
  const size = await server.size(id);
  await button(page, "Enter").tap();
  const kill = pane(page).getByRole("status").filter({ hasText: "Out of memory" });
  await kill.waitFor();
  await inSight(page, "Again?");
  await button(page, "Enter").tap();
  await button(page, "Restart").waitFor();
  await inSight(page, "Last words");
  assert.deepEqual(await server.size(id), size);
  assert.equal(await kill.count(), 1, "the exit code alone does not say what happened");
  await page.setViewportSize({ width: 720, height: 360 });
  await inSight(page, "Last words");
});

scenario("a resize keeps the place and the selection, and no pane shrinks away", async (world) => {
  const { server } = world;
  const filler = "wide字 ".repeat(14);
  const { id } = await server.run("log", `for n in {1..300}; do echo "L$n ${filler}end$n"; done`);
  const page = await world.open({
    viewport: { width: 1440, height: 900 },
    permissions: ["clipboard-read", "clipboard-write"],
  });
  await button(page, /Fit here/).click();
  const drawnRows = () => pane(page).locator(".xterm-rows > div").count();
  await eventually(async () => assert.ok((await drawnRows()) > 40));
  // The history comes a moment after the screen.
  await eventually(async () => {
    await page.keyboard.press("Shift+PageUp");
    await button(page, "Latest").waitFor({ timeout: 1000 });
  });
  await eventually(async () => assert.doesNotMatch((await rows(page)).join(), /L300 /));
  const firstWord = async () => (await rows(page, id))[0].split(" ")[0];
  const top = await firstWord();
  const word = `end${top.slice(1)}`;
  const end = await pane(page).locator(".xterm-rows span", { hasText: word }).boundingBox();
  await page.mouse.dblclick(end.x + end.width - 10, end.y + 5);

  for (const [width, height] of [
    [800, 600],
    [1440, 900],
  ]) {
    const before = await server.size(id);
    await page.setViewportSize({ width, height });
    await eventually(async () => assert.notDeepEqual(await server.size(id), before));
    await becomes(drawnRows, (await server.size(id)).rows);
    await becomes(firstWord, top);
    await page.evaluate(() => navigator.clipboard.writeText(""));
    await page.keyboard.press("Control+Shift+C");
    await becomes(() => page.evaluate(() => navigator.clipboard.readText()), word);
  }
  await button(page, "Latest").click();
  await shows(page, /end300/);

  await newShell(page, "Control+Shift+D");
  await newShell(page, "Control+Shift+D");
  const narrowest = () =>
    page.locator(".pane").evaluateAll((all) => Math.min(...all.map((one) => one.clientWidth)));
  const { x, y } = await centre(page.getByRole("separator", { name: "Resize the panes" }).first());
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(1439, y);
  await page.mouse.up();
  await becomes(narrowest, 160);
  await page.setViewportSize({ width: 820, height: 600 });
  await becomes(narrowest, 160);
  await page.keyboard.press("Control+Shift+D");
  await page.getByText(/too small to split/).waitFor();
});
