// The terminal itself: search, links, the clipboard, keys, colours and the renderer.
import assert from "node:assert/strict";
import fs from "node:fs";
import { DESKTOP } from "../support/browser";
import { becomes, eventually } from "../support/wait";
import { button, enter, focused, newShell, pane, scenarios, shows } from "../support/world";

const scenario = scenarios(["--enable-unsafe-swiftshader"]);
const CLIPBOARD = { ...DESKTOP, permissions: ["clipboard-read", "clipboard-write"] };
const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());
const osc52 = (text) => `printf '\\e]52;c;${btoa(text)}\\a'`;

scenario("search finds text in the history, and a wrapped link opens whole", async (world) => {
  const { server, relay } = world;
  const url = `${relay.url}/healthz?state=${"0123456789".repeat(12)}`;
  await server.run(
    "log",
    `echo needle one; seq 300; echo needle two; seq 100; clear -x; echo ${url}`,
    { cols: 60, rows: 20 },
  );
  const page = await world.open();
  await shows(page, /healthz/);
  const second = await pane(page).locator(".xterm-rows > div").nth(1).boundingBox();
  await page.mouse.move(second.x + 30, second.y + 5);
  await page.mouse.move(second.x + 50, second.y + 6);
  await pane(page).locator(".xterm-cursor-pointer").waitFor();
  // For a page that names no icon Chromium asks for one, and logs the 404 as an error.
  const iconless = { contentType: "text/html", body: '<link rel="icon" href="data:,">' };
  await page.context().route(url, (route) => route.fulfill(iconless));
  const [opened] = await Promise.all([
    page.context().waitForEvent("page"),
    page.mouse.click(second.x + 50, second.y + 6),
  ]);
  await becomes(() => opened.url(), url);
  await opened.close();

  await page.keyboard.press("Control+Shift+F");
  await page.getByLabel("Find in the terminal").fill("needle");
  await page.getByText("2 of 2").waitFor();
  await page.keyboard.press("Enter");
  await page.getByText("1 of 2").waitFor();
  await shows(page, /needle one/);
  await button(page, "Regular expression").click();
  await page.getByLabel("Find in the terminal").fill("(");
  await page.getByText("Bad pattern").waitFor();
  await page.keyboard.press("Escape");
  await button(page, "Latest").click();
  await shows(page, /healthz/);
});

scenario(
  "a selection and a program can copy, with a button where the browser refuses",
  async (world) => {
    const { server } = world;
    const page = await world.open(CLIPBOARD);
    const id = await newShell(page);
    await enter(page, "clear; echo selected");
    await shows(page, /^selected/);
    await pane(page)
      .locator(".xterm-screen")
      .dblclick({ position: { x: 20, y: 8 } });
    await page.keyboard.press("Control+Shift+C");
    await becomes(() => clipboard(page), "selected");
    await enter(page, osc52("from a program"));
    await becomes(() => clipboard(page), "from a program");

    await page.evaluate(() => {
      navigator.clipboard.writeText = () => Promise.reject(new Error("not allowed"));
      document.execCommand = () => false;
    });
    await enter(page, osc52("after a tap"));
    await page.getByText("Ready to copy: after a tap").waitFor();
    await page.evaluate(() => delete document.execCommand);
    await button(page, "Copy").click();
    await becomes(() => clipboard(page), "after a tap");

    await page.reload();
    await shows(page, /selected/);
    assert.equal(await page.locator(".notice").count(), 0, "history does not copy again");
    await server.call("terminal.send", { id, text: osc52("unasked"), enter: true });
    await page.getByText("Ready to copy: unasked").waitFor();
    assert.equal(await clipboard(page), "after a tap");
  },
);

scenario.main(
  "a program gets Shift+Enter, control keys and a large paste, and one answer to a query",
  async (world) => {
    const { server } = world;
    await server.run(
      "keys",
      "stty raw -echo; printf '\\e[?2004hready'; until [ -e go ]; do sleep 0.05; done; printf '\\e[5n'; exec cat > keys",
    );
    const page = await world.open(CLIPBOARD);
    await shows(page, /ready/);
    const typed = () => fs.readFileSync(`${server.home}/keys`, "latin1");
    fs.writeFileSync(`${server.home}/go`, "");
    await becomes(typed, "\x1b[0n");
    for (const key of ["Shift+Enter", "Control+k", "Control+f", "Control+c", "Alt+d", "Shift+Tab"])
      await page.keyboard.press(key);
    const keys = "\x1b[0n\x1b\r\x0b\x06\x03\x1bd\x1b[Z";
    await becomes(typed, keys);
    const text = "0123456789".repeat(100_000);
    await page.evaluate((long) => navigator.clipboard.writeText(`\x1b[201~${long}`), text);
    await page.keyboard.press("Control+Shift+V");
    await eventually(() =>
      assert.ok(
        typed() === `${keys}\x1b[200~\xe2\x90\x9b[201~${text}\x1b[201~`,
        `${typed().length} bytes came`,
      ),
    );
  },
);

scenario(
  "the theme and the font size reach the program, and colours survive the content policy",
  async (world) => {
    const { server } = world;
    const page = await world.open({ ...DESKTOP, colorScheme: "dark" });
    const id = await newShell(page);
    const ask = "clear; read -rs -p $'\\e]11;?\\a' -d $'\\a' reply; echo ${reply#*:}";
    await enter(page, ask);
    await shows(page, /^0e0e\/1111\/1616/);
    await page.keyboard.press("Control+Shift+K");
    await enter(page, "light theme");
    await becomes(() => focused(page), id);
    await enter(page, ask);
    await shows(page, /^ffff\/ffff\/ffff/);

    await server.call("terminal.send", {
      id,
      text: "clear; printf '\\e[38;2;1;2;103mtrue\\e[31mred\\e[m\\n'",
      enter: true,
    });
    const colour = (text) =>
      pane(page)
        .getByText(text, { exact: true })
        .evaluate((span) => getComputedStyle(span).color);
    await becomes(
      async () => [await colour("true"), await colour("red")],
      ["rgb(1, 2, 103)", "rgb(194, 48, 42)"],
    );

    const before = await server.size(id);
    await page.keyboard.press("Control+Shift+K");
    await enter(page, "larger font");
    await eventually(async () => assert.ok((await server.size(id)).cols < before.cols));
    await eventually(async () => {
      const [screen, host] = await Promise.all(
        [".xterm-screen", ".terminal-host"].map((part) => page.locator(part).boundingBox()),
      );
      const spare = [host.width - screen.width, host.height - screen.height];
      assert.ok(
        spare.every((pixels) => pixels >= 0 && pixels < 22),
        `${spare} pixels are spare`,
      );
    });
  },
);

scenario(
  "WebGL draws a shown pane, is released by a parked one, and gives way when it is lost",
  async (world) => {
    const page = await world.open({ viewport: { width: 800, height: 500 } });
    const id = await newShell(page);
    await enter(page, "echo drawn");
    await button(page, "Settings").click();
    await page.getByLabel("WebGL").check();
    await button(page, "Close dialog").click();
    const context = async () => {
      await becomes(() => page.locator(".xterm-rows").count(), 0);
      return page.evaluateHandle(() =>
        [...document.querySelectorAll("canvas")]
          .map((canvas) => canvas.getContext("webgl2"))
          .find(Boolean),
      );
    };
    const first = await context();
    assert.equal(await first.evaluate((gl) => gl.isContextLost()), false);
    await page.keyboard.press("Control+Shift+Enter");
    await becomes(() => first.evaluate((gl) => gl.isContextLost()), true);
    await page.keyboard.press("Control+Shift+BracketLeft");
    await becomes(() => focused(page), id);
    await (await context()).evaluate((gl) => gl.getExtension("WEBGL_lose_context").loseContext());
    await shows(page, /^drawn$/m);
  },
);

scenario("a snapshot restyles the page only if the program had set colours", async (world) => {
  const { server } = world;
  const page = await world.open();
  const id = await newShell(page);
  const background = () =>
    page.locator(".xterm-scrollable-element").evaluate(({ style }) => style.backgroundColor);
  const usual = await background();
  const restyles = await page.evaluateHandle(() => {
    const seen = { count: 0 };
    const { replaceSync } = CSSStyleSheet.prototype;
    CSSStyleSheet.prototype.replaceSync = function (rules) {
      seen.count += Number(rules.includes("xterm-fg-"));
      replaceSync.call(this, rules);
    };
    return seen;
  });
  // More than the server keeps for a resume, so that a snapshot has to come.
  const missOutput = async (first: string, last: string) => {
    world.relay.cut();
    await page.getByText("Reconnecting.").waitFor();
    const text = `${first}; head -c 5M /dev/zero; echo ${last}-$?`;
    await server.call("terminal.send", { id, text, enter: true });
    await server.call("terminal.wait", { id, for: `text:${last}-0` });
    world.relay.mend();
    await shows(page, new RegExp(`${last}-0`));
  };
  await missOutput("true", "plain");
  assert.equal(await restyles.evaluate(({ count }) => count), 0);
  await enter(page, "printf '\\e]11;#102030\\a'");
  await becomes(background, "rgb(16, 32, 48)");
  await missOutput("printf '\\e]111\\a'", "reset");
  await becomes(background, usual);
});

scenario("a part of the page that does not load says so, and a reload mends it", async (world) => {
  await world.server.run("agent", "echo needle");
  const page = await world.blank();
  // Before the page loads: an open one takes up a new route a moment after the call has returned.
  await page.route(/addon-search/, (route) => route.abort(), { times: 1 });
  await page.goto(`${world.relay.url}/#token=${world.server.token}`);
  await shows(page, /needle/);
  await page.keyboard.press("Control+Shift+F");
  await page.getByText("A part of the page did not load").waitFor();
  await becomes(() => world.faults.length, 1);
  assert.match(world.faults.pop(), /Failed to load resource/);
  await Promise.all([page.waitForEvent("load"), button(page, "Reload").click()]);
  await shows(page, /needle/);
  await page.keyboard.press("Control+Shift+F");
  await page.keyboard.type("needle");
  await page.getByText("1 of 1").waitFor();
});
