// A terminal's question as a card, and a turn that has failed.
import assert from "node:assert/strict";
import fs from "node:fs";
import type { Page } from "playwright-core";
import { SIZES, startStandIn, withProfiles } from "../support/agents";
import { accessible } from "../support/axe";
import { becomes } from "../support/wait";
import { button, centre, focused, scenarios, shows, type World } from "../support/world";

const scenario = scenarios();
const card = (page: Page) => page.getByRole("region", { name: "Question" });
const armed = (page: Page) => card(page).locator("[aria-disabled=false]").first().waitFor();

async function asking(world: World, options?: Parameters<World["open"]>[0]) {
  const { server } = world;
  const id = await startStandIn(server, await withProfiles(server));
  const page = await world.open(options);
  await shows(page, /started/);
  await server.call("agent.tell", { id, text: "ask" });
  await card(page).getByText("Do you want to proceed?").waitFor();
  return { id, page, answers: () => fs.readFileSync(`${server.home}/answers`, "utf8") };
}

for (const [size, options] of SIZES) {
  scenario.main(`a question is answered with a button: ${size}`, async (world) => {
    const { id, page, answers } = await asking(world, options);
    assert.match(
      await card(page).locator("pre").innerText(),
      /<i>this<\/i> command\?\n\s*rm -r build\n/,
    );
    await armed(page);
    await accessible(page, "question");
    const body = () => page.locator(".pane-body").boundingBox();
    const before = await body();
    await button(page, "Question").click();
    await button(page, "No").waitFor({ state: "detached" });
    assert.deepEqual(await body(), before);
    await button(page, "Question").click();
    await button(page, "Yes, and <b>always</b> in this folder").click();
    await card(page).getByText("Delete the branch too?").waitFor();
    await button(page, "No").click();
    await becomes(answers, "2\n3\n");
    await card(page).waitFor({ state: "detached" });
    assert.equal(world.relay.calls("terminal.resize").length, 0);
    assert.equal(await focused(page), size === "desktop" ? id : undefined);
    assert.equal(await card(page).count(), 0);

    await world.server.call("agent.tell", { id, text: "fail" });
    await page.getByRole("alert").getByText("The turn failed. Usage limit reached").waitFor();
    if (size === "desktop")
      await page
        .getByTitle(/^Turn failed: since/)
        .first()
        .waitFor();
    await accessible(page, "failed turn");
  });
}

scenario("a press that was meant for one question does not answer the next", async (world) => {
  const { id, page, answers } = await asking(world);
  await armed(page);
  const { x, y } = await centre(button(page, "No"));
  await page.mouse.move(x, y);
  // The page's timers stand still, so the press comes at once however slow this machine is.
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 60_000);
  await world.server.call("terminal.send", { id, text: "1" });
  await card(page).getByText("Delete the branch too?").waitFor();
  await page.mouse.click(x, y);
  await page.mouse.down();
  await page.clock.resume();
  await armed(page);
  await page.mouse.up();
  await button(page, "Yes").click();
  await becomes(answers, "1\n1\n");
  assert.equal(world.relay.calls("agent.answer").length, 1);
});

scenario("an answer to a question that has changed chooses nothing, and says so", async (world) => {
  const { server, relay } = world;
  const { id, page, answers } = await asking(world);
  await armed(page);
  relay.toPage = ({ raw }) => !String(raw).includes("Delete the branch too?");
  await server.call("terminal.send", { id, text: "1" });
  await becomes(
    async () => (await server.call("terminal.show", { id })).status.question?.text,
    "Delete the branch too?",
  );
  await button(page, "No").click();
  await page.getByText("The question changed before your answer arrived").waitFor();
  assert.equal(answers(), "1\n");
});

scenario("a read-only link sees the question, and no buttons", async (world) => {
  const { id } = await asking(world);
  const { token } = await world.server.call("token.create", { readOnly: true, terminal: id });
  const guest = await world.blank();
  await guest.goto(`${world.relay.url}/#token=${token}`);
  await card(guest).getByText("always").waitFor();
  assert.deepEqual(await card(guest).getByRole("button").allTextContents(), ["Question"]);
  assert.equal(await button(guest, "Send a message").count(), 0);
  await accessible(guest, "read-only question");
});

scenario("a question with no choices leaves the terminal in view", async (world) => {
  await world.server.run("login", "read -rsp 'Password: '");
  const page = await world.open();
  await page.getByRole("button", { name: "Answer in the terminal", expanded: false }).waitFor();
  await page.keyboard.type("secret\n");
  await card(page).waitFor({ state: "detached" });
});
