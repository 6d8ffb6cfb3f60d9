// Agents that have ended or sleep, and the ways to continue their conversations.
import assert from "node:assert/strict";
import { fromPalette, SIZES, startStandIn, withProfiles } from "../support/agents";
import { accessible } from "../support/axe";
import { write } from "../support/repo";
import type { Server } from "../support/server";
import { becomes } from "../support/wait";
import { button, choose, pane, scenarios, shows } from "../support/world";

const scenario = scenarios();

async function run(server: Server, id: string) {
  const { state, incarnation, status } = await server.call("terminal.show", { id });
  return state === "running" ? `${incarnation} ${status.state}` : state;
}

for (const [size, options] of SIZES) {
  scenario(`an agent sleeps, and wakes by Resume or by a message: ${size}`, async (world) => {
    const { server } = world;
    const id = await startStandIn(server, await withProfiles(server));
    const page = await world.open(options);
    await shows(page, /started/);
    await choose(page, "Put to sleep");
    await pane(page).getByText("Asleep.").waitFor();
    assert.equal(await page.locator(".dot.bad").count(), 0);
    assert.equal(await pane(page).locator(".button.primary").textContent(), "Resume");
    await accessible(page, "asleep");
    await button(page, "Resume").click();
    await shows(page, /started with \[--resume s1\]/);
    await becomes(() => run(server, id), "2 idle");

    await server.call("agent.sleep", { id });
    await button(page, "Message…").click();
    await page.getByText("A message wakes it.").waitFor();
    await page.getByRole("textbox", { name: "Message" }).fill("wake up");
    await button(page, "Send").click();
    await shows(page, /heard: wake up/);
  });
}

scenario("all agents resume at once, and each that cannot is named", async (world) => {
  const { server } = world;
  const repo = await withProfiles(server);
  const crashed = await startStandIn(server, repo, "crashed");
  const sleeper = await startStandIn(server, repo, "sleeper");
  const plain = await server.call("agent.start", { repo, name: "plain", command: ["false"] });
  write(server.home, { done: "" });
  await server.call("agent.tell", { id: crashed, text: "crash" });
  await server.call("agent.sleep", { id: sleeper });
  await server.call("agent.wait", { ids: [crashed, plain.id], for: ["ended"] });
  const page = await world.open();
  await button(page, /^Asleep sleeper/)
    .first()
    .waitFor();
  await page.keyboard.press("Control+Shift+K");
  await page.getByRole("option", { name: "Close 2 ended terminals" }).waitFor();
  await page.keyboard.press("Escape");
  await fromPalette(page, "Resume all agents");
  await page.getByText(/“plain” did not resume\. .*profile/).waitFor();
  await becomes(() => run(server, crashed), "2 idle");
  assert.equal(await run(server, sleeper), "ended");
});
