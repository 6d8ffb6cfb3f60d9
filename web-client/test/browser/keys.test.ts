// Keys reach the terminal that they are meant for, from a keyboard and from the compose box.
import assert from "node:assert/strict";
import fs from "node:fs";
import { PHONE } from "../support/browser";
import { becomes } from "../support/wait";
import { button, focused, scenarios, shows, tabs } from "../support/world";

const scenario = scenarios();

const RECORD = "stty raw -echo; printf ready; exec cat > keys";

scenario("every control key arrives, and no control keeps the keyboard", async (world) => {
  const { server, relay } = world;
  const { id } = await server.run("first", RECORD);
  await server.run("second", "exec cat");
  const page = await world.open();
  await shows(page, /ready/);

  for (const key of "2 Shift+@ Space 3 4 5 6 Shift+^ 7 / - Shift+_ 8 Shift+? a".split(" "))
    await page.keyboard.press(`Control+${key}`);
  await becomes(
    () => fs.readFileSync(`${server.home}/keys`, "latin1"),
    "\0\0\0\x1b\x1c\x1d\x1e\x1e\x1f\x1f\x1f\x1f\x7f\x7f\x01",
  );

  const gestures = {
    "hiding the sidebar": () => button(page, "Hide the sidebar").click(),
    "showing it by keyboard": () => button(page, "Show the sidebar").press("Enter"),
    "a click on nothing": () => page.mouse.click(900, 20),
    "dragging a tab": async () => {
      await page.locator(".tab-name").first().dragTo(page.locator(".tab-name").last());
      await becomes(() => tabs(page), ["second", "first"]);
    },
    "a retry that fails": () => (relay.cut(), button(page, "Retry now").click()),
    "the end of the outage": () => button(page, "Retry now").focus().then(relay.mend.bind(relay)),
  };
  for (const [name, gesture] of Object.entries(gestures)) {
    await gesture();
    await becomes(async () => [name, await focused(page)], [name, id]);
  }
});

scenario("a program that turns the kitty protocol on gets its codes", async (world) => {
  const { server } = world;
  await server.run("first", `printf '\\033[?1h\\033[>1u'; ${RECORD}`);
  const page = await world.open();
  await shows(page, /ready/);

  const recorded = () => fs.readFileSync(`${server.home}/keys`, "latin1");
  // The page fetches the codes when the program asks for them.
  await becomes(async () => {
    await page.keyboard.press("Control+x");
    return recorded().endsWith("\x1b[120;5u");
  }, true);

  const keys = {
    a: "a",
    "Shift+A": "A",
    Enter: "\r",
    Tab: "\t",
    Backspace: "\x7f",
    Escape: "\x1b[27u",
    "Shift+Enter": "\x1b[13;2u",
    "Shift+Tab": "\x1b[9;2u",
    "Control+Backspace": "\x1b[127;5u",
    "Control+c": "\x1b[99;5u",
    "Control+i": "\x1b[105;5u",
    "Control+Space": "\x1b[32;5u",
    "Alt+[": "\x1b[91;3u",
    "Alt+Shift+Digit3": "\x1b[51;4u",
    "Control+Shift+Minus": "\x1b[45;6u",
    "Control+Shift+B": "",
    ArrowUp: "\x1b[A",
    "Alt+ArrowLeft": "\x1b[1;3D",
    F1: "\x1b[P",
    F3: "\x1b[13~",
    Delete: "\x1b[3~",
    NumpadEnter: "\x1b[57414u",
  };
  for (const key of Object.keys(keys)) await page.keyboard.press(key);
  await becomes(() => recorded().split("\x1b[120;5u").at(-1), Object.values(keys).join(""));
});

scenario("the compose box hides a password, and keeps Ctrl and paths in place", async (world) => {
  const { server } = world;
  const ask = "read go; stty -echo; printf 'Password: '; read word; echo \"got $word\"";
  const bracketPastes = "printf '\\033[?2004h'";
  await server.run("first", `${ask}; ${bracketPastes}; ${RECORD}`);
  await server.run("second", "echo other; exec cat");
  const page = await world.open(PHONE);
  const [box, control] = [page.getByLabel("Compose"), button(page, "Ctrl")];
  const turnTo = async (name) => {
    await button(page, "Open the sidebar").tap();
    await button(page, name).first().tap();
  };

  for (const leave of [
    () => turnTo(/second/),
    () => turnTo(/first/),
    () => button(page, "Enter").tap(),
  ]) {
    await control.tap();
    await becomes(() => control.getAttribute("aria-pressed"), "true");
    await leave();
    await becomes(() => control.getAttribute("aria-pressed"), "false");
  }

  await becomes(() => page.locator(".compose [type=password]:focus").count(), 1);
  await page.keyboard.type("hunter2");
  await turnTo(/second/);
  await turnTo(/first/);
  const secret = page.locator(".compose").getByLabel("Password");
  assert.equal(await secret.inputValue(), "");
  await secret.fill("sesame");
  await secret.press("Enter");
  await shows(page, /got sesame\nready/);

  await becomes(() => page.locator(".compose textarea:focus").count(), 1);
  await page.keyboard.type("look at");
  const [chooser] = await Promise.all([
    page.waitForEvent("filechooser"),
    button(page, "Upload a file").tap(),
  ]);
  await chooser.setFiles({ name: "a.png", mimeType: "image/png", buffer: Buffer.from("a") });
  await becomes(async () => /^look at \/\S+\/a\.png $/.test(await box.inputValue()), true);
  const text = (await box.inputValue()).replace(/\/\S+/, "\x1b[200~$&\x1b[201~");
  await button(page, "Send").tap();
  await becomes(() => fs.readFileSync(`${server.home}/keys`, "utf8"), `${text}\r`);
});
