// Messages to an agent, and what becomes of them.
import assert from "node:assert/strict";
import { SIZES, startStandIn, withProfiles } from "../support/agents";
import { accessible } from "../support/axe";
import { write } from "../support/repo";
import { becomes } from "../support/wait";
import { button, scenarios, shows } from "../support/world";

const scenario = scenarios();

for (const [size, options] of SIZES) {
  scenario(`a message waits with its reason, and is delivered or fails: ${size}`, async (world) => {
    const { server } = world;
    const id = await startStandIn(server, await withProfiles(server));
    const page = await world.open(options);
    const box = page.getByRole("textbox", { name: "Message" });
    const row = (text: string) => page.locator(".message-list li", { hasText: text });
    const send = async (text: string) => {
      await box.fill(text);
      await button(page, "Send").click();
      await becomes(() => box.inputValue(), "");
    };
    await button(page, "Send a message").click();
    await send("work");
    await shows(page, /heard: work/);
    await send("add <b>tests</b>");
    await row("add <b>tests</b>")
      .getByText(/^Queued\. \w/)
      .waitFor();
    await accessible(page, "messages");
    await box.fill("a draft");
    await button(page, "Close dialog").click();
    await button(page, "Messages: 1 queued").click();
    assert.equal(await box.inputValue(), "a draft");
    write(server.home, { done: "" });
    await shows(page, /heard: add <b>tests<\/b>/);
    await row("add <b>tests</b>").getByText("Delivered.").waitFor();

    await send("crash");
    await shows(page, /heard: crash/);
    await send("too late");
    await button(page, "Close dialog").click();
    write(server.home, { done: "" });
    await button(page, "Messages: 1 failed").click();
    await row("too late")
      .getByText(/^Failed\. \w/)
      .waitFor();
    await accessible(page, "a failed message");
    await button(page, "Messages: 1 failed").waitFor({ state: "detached" });
    assert.equal((await server.call("terminal.show", { id })).state, "ended");
  });
}

scenario("a message whose reply is lost is queued once", async (world) => {
  const { server, relay } = world;
  const id = await startStandIn(server, await withProfiles(server));
  const page = await world.open();
  await button(page, "Send a message").click();
  await page.getByRole("textbox", { name: "Message" }).fill("hello");
  relay.toPage = () => false;
  await button(page, "Send").click();
  const messages = async () => (await server.call("terminal.show", { id })).messages?.length;
  await becomes(messages, 1);
  relay.cut();
  relay.mend();
  await becomes(() => page.getByRole("textbox", { name: "Message" }).inputValue(), "");
  assert.deepEqual([relay.calls("agent.tell").length, await messages()], [2, 1]);
});
