// What the page says when memory runs out.
import assert from "node:assert/strict";
import fs from "node:fs";
import { accessible } from "../support/axe";
import { becomes } from "../support/wait";
import { button, enter, pane, scenarios, shows, tabs } from "../support/world";

const scenario = scenarios();

scenario("a pane says why a process was killed, until that is dismissed", async (world) => {
  const { server } = world;
  const hog = [
    process.execPath,
    "-e",
    "globalThis.held = Buffer.alloc(200 << 20, 1); setTimeout(() => {}, 120_000)",
  ];
  const env = { NODE: hog[0], PROGRAM: hog[2] };
  const shell = await server.run("build", '"$NODE" -e "$PROGRAM"', { env, memoryMax: "100M" });
  const page = await world.open();
  const note = pane(page).getByRole("status").filter({ hasText: "Out of memory" });
  await note.getByText(/100\.0 MiB/).waitFor();
  await page.locator(".terminal-row").getByText("Out of memory").waitFor();
  assert.equal((await server.call("terminal.show", { id: shell.id })).state, "running");
  await accessible(page, "out of memory");
  await note.getByRole("button", { name: "Dismiss" }).click();
  await page.reload();
  await becomes(() => pane(page).getAttribute("data-state"), "live");
  assert.equal(await note.count(), 0);

  await server.call("terminal.create", { title: "hog", command: hog, memoryMax: "90M" });
  await page.locator(".tab", { hasText: "hog" }).click();
  await note.getByText(/90\.0 MiB/).waitFor();
  await button(page, "Restart").waitFor();

  await page.keyboard.press("Control+Shift+K");
  await enter(page, "health");
  const kills = page.getByRole("list", { name: "Killed for memory" }).getByRole("listitem");
  await kills.first().waitFor();
  assert.match((await kills.allTextContents()).join("\n"), /^hog.*90\.0 MiB.*\nbuild.*100\.0 MiB/);
});

scenario("a terminal that has no room can wait for it, in plain sight", async (world) => {
  const { server } = world;
  await server.kill("SIGTERM");
  fs.appendFileSync(server.env.BERTH_CONFIG, '[fleet]\nmemoryMax = "256M"\nreserveFor = "1h"\n');
  await server.start();
  const large = await server.run("large", "", { reserve: "255M", queue: "1m" });
  const page = await world.open();
  await page.keyboard.press("Control+Shift+Enter");
  await page.getByText(/^The terminal did not start\. There is no room/).waitFor();
  await button(page, "Wait for room").click();
  await page.getByRole("list", { name: "Waiting for memory" }).getByRole("button").click();
  await page.getByText("of a budget of 256 MiB").waitFor();
  await accessible(page, "queue");
  assert.deepEqual(await server.ids(), [large.id]);

  await server.call("terminal.close", { id: large.id });
  await button(page, "Show").click();
  await shows(page, /^\$/);
  assert.deepEqual(await tabs(page), ["shell"]);
  await becomes(() => page.getByText("Waiting for memory").count(), 0);
});
