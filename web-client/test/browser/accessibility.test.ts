// Every view passes the axe check, and the page can be used by keyboard alone.
import assert from "node:assert/strict";
import { accessible } from "../support/axe";
import { DESKTOP, PHONE } from "../support/browser";
import { becomes } from "../support/wait";
import { button, choose, enter, focused, newShell, scenarios, shows, tabs } from "../support/world";

const scenario = scenarios();

for (const [device, options, colorScheme] of [
  ["desktop", DESKTOP, "dark"],
  ["desktop", DESKTOP, "light"],
  ["phone", PHONE, "dark"],
  ["phone", PHONE, "light"],
]) {
  scenario(
    `axe finds nothing serious on a ${device} in the ${colorScheme} theme`,
    async (world) => {
      const { server, relay } = world;
      const page = await world.blank({ ...options, colorScheme, reducedMotion: "reduce" });
      const sidebar = () => device === "phone" && button(page, "Open the sidebar").click();
      const check = async (where, leave?) => {
        await accessible(page, where);
        assert.deepEqual(
          await page.evaluate(
            () =>
              document.getAnimations().filter(({ effect }) => effect.getTiming().duration).length,
          ),
          0,
        );
        if (leave) await page.keyboard.press(leave);
      };
      await page.goto(`${relay.url}/#token=wrong`);
      await page.getByRole("alert").waitFor();
      await check("login");
      const { id } = await server.run("agent", "echo hello");
      await server.call("terminal.split", { id, command: ["sh", "-c", "exit 3"] });
      await page.goto(`${relay.url}/#token=${server.token}`);
      await shows(page, /hello/);
      await choose(page, "Find");
      await check("terminals", "Escape");
      await button(page, "Terminal actions").click();
      await check("menu", "Escape");
      await choose(page, "Share");
      await button(page, "Create link").click();
      await button(page, "Copy link").waitFor();
      await check("share", "Escape");
      await sidebar();
      await button(page, /^Search/).click();
      await check("palette", "Escape");
      await button(page, "Settings").click();
      await check("settings", "Escape");
      await check("sidebar");
      await button(page, "Devices and sharing").click();
      await button(page, "Revoke Laptop").waitFor();
      await check("devices");
      await sidebar();
      await button(page, "Health").click();
      await page.getByText("Work plane").waitFor();
      relay.cut();
      await page.getByText("Reconnecting.").waitFor();
      await check("health");
    },
  );
}

scenario("tabs are made, named, moved, resized and left by keyboard alone", async (world) => {
  const { server } = world;
  const page = await world.open();
  const run = async (command) => {
    await page.keyboard.press("Control+Shift+K");
    await enter(page, command);
  };
  const first = await newShell(page);
  const second = await newShell(page);
  await run("rename terminal");
  await page.getByRole("dialog", { name: "Rename terminal" }).waitFor();
  await enter(page, "build");
  await becomes(() => focused(page), second);
  await run("move tab left");
  await becomes(async () => (await tabs(page))[0], "build");

  await page.keyboard.press("Control+Shift+L");
  await becomes(() => page.evaluate(() => !!document.activeElement.closest(".sidebar")), true);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await becomes(() => focused(page), first);
  await run("build");
  await becomes(() => focused(page), second);

  await newShell(page, "Control+Shift+D");
  await run("widen");
  const ratio = async () =>
    (await server.call("workspace.get", {})).tabs.find(({ root }) => root.type === "split").root
      .ratio;
  await becomes(ratio, 0.4);
  await page.keyboard.press("Control+Shift+Period");
  await becomes(() => focused(page), second);
  await page.keyboard.press("Control+Shift+Z");
  await becomes(() => page.locator(".pane").count(), 1);
});
