// What the page keeps while it shows something else, and what it must let go of.
import assert from "node:assert/strict";
import { PHONE } from "../support/browser";
import { becomes } from "../support/wait";
import { button, enter, history, scenarios, shows } from "../support/world";

const scenario = scenarios();

scenario("a view that was evicted comes back with its whole history", async (world) => {
  const { server, relay } = world;
  const { id } = await server.run("long", "seq 500");
  for (let n = 1; n <= 8; n++) await server.run(`other${n}`, `echo number ${n}`);
  const page = await world.open();
  await shows(page, /^500$/m);
  for (let n = 1; n <= 8; n++) {
    await page.locator(".tab-name").nth(n).click();
    await shows(page, new RegExp(`number ${n}`));
  }
  relay.sent.length = 0;
  await page.locator(".tab-name").first().click();
  await shows(page, /^500$/m, id);
  const [{ params }] = relay.calls("terminal.attach");
  assert.deepEqual([params.id, params.resume], [id, undefined], "a view that was kept resumes");
  assert.deepEqual(
    await history(page),
    Array.from({ length: 500 }, (_, at) => String(at + 1)),
  );
});

scenario("a draft outlasts a visit to another page", async (world) => {
  await world.server.run("agent", "echo ready");
  const page = await world.open({ ...PHONE, viewport: { width: 1000, height: 800 } });
  await page.getByLabel("Compose").fill("half a thought");
  await button(page, "Devices and sharing").tap();
  await becomes(() => page.getByLabel("Compose").count(), 0);
  await page.locator(".terminal-row").getByText("agent").tap();
  assert.equal(await page.getByLabel("Compose").inputValue(), "half a thought");
});

scenario("signing out reaches the browser's other tabs", async (world) => {
  const page = await world.open();
  const other = await page.context().newPage();
  await other.goto(world.relay.url);
  await other.locator(".workbench").waitFor();
  await page.keyboard.press("Control+Shift+K");
  await enter(page, "settings");
  await button(page, /Sign out/).click();
  await other.getByLabel("Login link or token").waitFor();
});
