// Predictive echo: keys show before the link answers, except at password prompts and on fast links.
import assert from "node:assert/strict";
import fs from "node:fs";
import type { Page } from "playwright-core";
import { predicted, warmUp, watchPredictions, whileHeld } from "../support/echo";
import { becomes } from "../support/wait";
import { button, focused, pane, rows, scenarios, shows, tabs, type World } from "../support/world";

const scenario = scenarios();
const [VIEW, ECHO_ACK] = [18, 8];

function optIns({ relay }: World) {
  return relay.sent
    .filter(({ kind }) => kind === VIEW)
    .map(({ raw }) => String(raw).includes('"predicts":true'));
}

/** The column at which the overlay draws the caret. */
function caretColumn(page: Page) {
  return pane(page)
    .locator(".predictions [data-caret]")
    .evaluate((cell: HTMLElement) =>
      Math.round(cell.offsetLeft / (0.6 * parseFloat(getComputedStyle(cell).fontSize))),
    );
}

scenario("keys show before their echo, and never enter the terminal's text", async (world) => {
  const { server, relay } = world;
  const { id } = await server.call("terminal.create", {});
  relay.delay.ms = 170;
  const page = await world.open();
  await shows(page, /^\$$/);
  await warmUp(page);
  const [before] = await rows(page);

  await whileHeld(relay.delay, async () => {
    for (const key of ["b", "d", "e", "Backspace", "ArrowLeft", "c"])
      await page.keyboard.press(key);
    assert.equal(await predicted(page), "bcd");
    assert.equal(await caretColumn(page), before.length + 2);
    assert.equal(await page.locator(".predictions[aria-hidden=true] .unconfirmed").count(), 3);
    assert.deepEqual(await rows(page), [before]);
    // What follows a key with an unknown effect is not shown.
    for (const key of ["End", "z"]) await page.keyboard.press(key);
    assert.equal(await predicted(page), "bcd");
  });
  await becomes(() => rows(page), [`${before}bcdz`]);
  await becomes(() => predicted(page), null);
  assert.deepEqual(await server.lines(id), [`${before}bcdz`]);

  await warmUp(page);
  await button(page, "Settings").click();
  await page.getByRole("dialog").getByText("Off", { exact: true }).click();
  await button(page, "Close dialog").click();
  await pane(page).click();
  await whileHeld(relay.delay, async () => {
    await page.keyboard.press("q");
    assert.equal(await predicted(page), null);
  });
  await becomes(() => optIns(world).at(-1), false);
});

scenario("no password shows, also if its prompt interrupts echoed typing", async (world) => {
  const { server, relay } = world;
  const stars = 'while read -rsn1 key && [ -n "$key" ]; do printf "*"; done';
  const prompts = [
    // Only the server's flag tells of this one, since nothing on the screen changes.
    { name: "", script: "read -rs" },
    { name: "Password: ", script: "read -rs" },
    { name: "Stars: ", script: stars },
    { name: "Silent: ", script: "read -rsn 99" },
  ];
  const script = prompts.map(
    ({ name, script }, at) =>
      `printf '\\ntext ${at}: '; until [ -e ~/${at} ]; do read -rn1 -t0.05; done
      stty -echo; printf '\\e[m${name}'; ${script}; stty echo`,
  );
  const { id } = await server.run("asks", `${script.join("\n")}\necho done`);
  let isPassword = false;
  relay.toPage = ({ kind, raw }) => {
    if (kind === ECHO_ACK) isPassword = raw.at(-1) === 1;
    return true;
  };
  relay.delay.ms = 70;
  const page = await world.open();
  const seen = await watchPredictions(page);
  for (const [at, { name }] of prompts.entries()) {
    await shows(page, new RegExp(`text ${at}:`));
    await warmUp(page);
    fs.writeFileSync(`${server.home}/${at}`, "");
    if (name) await shows(page, new RegExp(name.trim()));
    else {
      await becomes(() => isPassword, true);
      // This follows the flag on the link.
      await server.call("terminal.rename", { id, title: "flagged" });
      await becomes(() => tabs(page), ["flagged"]);
    }
    // Slowly enough that the first are acknowledged before the last are typed.
    await page.keyboard.type("**123\n", { delay: 60 });
  }
  await shows(page, /done/);
  assert.match(await seen(), /^[a-h ]+$/);
});

scenario(
  "only the host with the slow link predicts, and a fast link fetches no code",
  async (world) => {
    const { server, relay } = world;
    const far = await world.host("far");
    await server.call("terminal.create", {});
    const { id } = await far.call("terminal.create", {});
    relay.hostDelay.ms = 70;
    const page = await world.open();
    await shows(page, /^\$$/);
    await page.keyboard.type("near");
    await shows(page, /near/);
    const hasCode = () => relay.paths.some((path) => path.includes("/driver-"));
    assert.deepEqual([...new Set(optIns(world))], [false]);
    assert.equal(hasCode(), false);

    await page.evaluate((hash) => (location.hash = hash), `#host=far&terminal=${id}`);
    await becomes(() => focused(page), id);
    await shows(page, /^\$$/);
    await warmUp(page);
    await whileHeld(relay.hostDelay, async () => {
      await page.keyboard.type("far");
      assert.equal(await predicted(page), "far");
    });
    assert.equal(hasCode(), true);
  },
);
