// Tabs and panes follow the server's list: none comes back, lingers or takes the focus.
import assert from "node:assert/strict";
import fs from "node:fs";
import { isAlive } from "../support/server";
import { becomes, eventually } from "../support/wait";
import {
  button,
  enter,
  focused,
  newShell,
  pane,
  rows,
  scenarios,
  shows,
  tabs,
} from "../support/world";

const scenario = scenarios();
const READS = [
  "auth.login",
  "events.subscribe",
  "host.list",
  "link.list",
  "server.ping",
  "server.stats",
  "terminal.attach",
  "terminal.activity",
  "terminal.usage",
];

scenario("a tab closed offline stays closed through a reload and a stale list", async (world) => {
  const { server, relay } = world;
  const doomed = await server.run("doomed", "");
  await server.run("kept", "");
  const stale = await server.call("workspace.get", {});
  const page = await world.open();
  await becomes(() => tabs(page), ["doomed", "kept"]);
  relay.cut();
  await page.getByText("Reconnecting.").waitFor();
  await button(page, "Close doomed").click();
  await button(page, "Close terminal").click();
  await becomes(() => tabs(page), ["kept"]);
  await page.reload();
  await page.getByText("Connecting to the server").waitFor();
  assert.ok(isAlive(doomed.pid));
  await page.evaluate(() => {
    const look = () =>
      document.body.textContent.includes("doomed") && console.error("the tab came back");
    new MutationObserver(look).observe(document.body, {
      subtree: true,
      childList: true,
      characterData: true,
    });
  });
  relay.mend();
  await becomes(() => tabs(page), ["kept"]);
  await becomes(() => isAlive(doomed.pid), false);
  await becomes(
    () => page.evaluate(() => Object.keys(localStorage).filter((key) => key.includes("close:"))),
    [],
  );

  relay.inject({ method: "event", params: { type: "snapshot", ...stale } });
  await server.run("later", "");
  await becomes(() => tabs(page), ["kept", "later"]);
  const terminals = stale.terminals.map((terminal) => ({
    ...terminal,
    title: terminal.title.replace("kept", "seen"),
  }));
  relay.inject({
    method: "event",
    params: { type: "snapshot", ...stale, terminals, epoch: "e_older" },
  });
  await becomes(() => tabs(page), ["seen"]);
});

scenario(
  "a page that wakes takes the server's list, keeps its tabs while that loads, and writes nothing",
  async (world) => {
    const { server, relay } = world;
    const [first, second] = [
      await server.run("first", ""),
      await server.run("second", ""),
      await server.run("third", ""),
    ];
    const page = await world.open();
    await becomes(() => tabs(page), ["first", "second", "third"]);
    relay.cut();
    await server.call("terminal.close", { id: first.id });
    process.kill(second.pid);
    await server.call("terminal.wait", { id: second.id, for: "exit" });
    await server.kill("SIGTERM");
    await server.start();

    let whole;
    relay.sent.length = 0;
    relay.mend();
    relay.toPage = (message) => {
      if (message.params?.type !== "snapshot") return true;
      whole = message;
      relay.inject({
        method: "event",
        params: { ...message.params, loading: true, terminals: [], tabs: [] },
      });
      return false;
    };
    await page.getByText("Loading the list").waitFor();
    assert.deepEqual(await tabs(page), ["first", "second", "third"]);
    relay.inject(whole);
    await becomes(() => tabs(page), ["second", "third"]);
    await pane(page).getByText("Killed by SIGTERM").waitFor();
    assert.deepEqual(
      relay.sent.filter(({ method }) => method && !READS.includes(method)),
      [],
    );
    assert.equal((await server.call("terminal.show", { id: second.id })).state, "ended");

    await button(page, "Restart").click();
    await becomes(() => pane(page, second.id).getAttribute("data-state"), "live");
    assert.equal((await server.call("terminal.show", { id: second.id })).incarnation, 2);
  },
);

scenario(
  "a pane whose terminal is gone says so, and closing it collapses the split",
  async (world) => {
    const { server, relay } = world;
    const page = await world.open();
    const left = await newShell(page);
    const right = await newShell(page, "Control+Shift+D");
    await newShell(page);
    relay.toPage = ({ method }) => method !== "event";
    await server.call("terminal.close", { id: right });
    // As if the server had also dropped it from its records.
    relay.toServer = (message) => {
      message.raw =
        message.method === "terminal.attach"
          ? String(message.raw).replace(right, "t_forgotten")
          : message.raw;
      return true;
    };

    await page.locator(".tab-name").first().click();
    const close = pane(page, right).getByRole("button", { name: "Close pane", exact: true });
    await pane(page, right).getByText("This terminal is gone").waitFor();

    await becomes(() => pane(page, left).getAttribute("data-state"), "live");
    await server.call("terminal.send", {
      id: left,
      text: "printf '\\e]52;c;aGk=\\a'",
      enter: true,
    });
    await button(page, "Dismiss").click();
    assert.equal(await page.locator(".pane").count(), 2);
    await close.click();
    await becomes(() => page.locator(".xterm").count(), 1);
    assert.deepEqual(
      await pane(page, left).boundingBox(),
      await page.locator(".stage").boundingBox(),
    );
    await becomes(() => focused(page), left);
  },
);

scenario("a pane whose terminal never starts is pruned, with the reason", async (world) => {
  const { server, relay } = world;
  const page = await world.blank();
  await page.clock.install();
  await page.goto(`${relay.url}/#token=${server.token}`);
  await page.locator(".workbench").waitFor();
  await page.keyboard.press("Control+Shift+K");
  await enter(page, "run a command");
  await page.getByLabel("Command", { exact: true }).fill("true");
  await page.getByLabel("Folder").fill("/no/such/folder");
  await button(page, "Run").click();
  await page.getByRole("alert").getByText("/no/such/folder").waitFor();
  await button(page, "Cancel").click();
  await becomes(() => tabs(page), []);

  relay.toPage = (message) => {
    if (message.method !== "event") return true;
    relay.inject(
      JSON.parse(String(message.raw).replaceAll('"state":"running"', '"state":"starting"')),
    );
    return false;
  };
  await server.run("stuck", "");
  await pane(page).getByText("Starting").waitFor();
  await page.clock.fastForward(29_000);
  await page.getByText("“stuck” did not start within 20 seconds").waitFor();
  await becomes(() => page.locator(".pane").count(), 0);
});

scenario.main(
  "two clients split, resize and close while a terminal prints, and keep their own focus",
  async (world) => {
    const { server } = world;
    const one = await world.open();
    const a = await newShell(one);
    const b = await newShell(one, "Control+Shift+D");
    const two = await world.open();
    await becomes(() => focused(two), a);
    const noisy = await server.call("terminal.split", {
      id: b,
      direction: "down",
      ratio: 0.6,
      command: ["sh", "-c", "while sleep 0.05; do date +%N; done"],
    });
    await shows(one, /\d{9}\n\d{9}/, noisy.id);

    const stage = await one.locator(".stage").boundingBox();
    await one.mouse.move(stage.x + stage.width / 2, stage.y + 100);
    await one.mouse.down();
    await one.mouse.move(stage.x + stage.width * 0.3, stage.y + 100, { steps: 3 });
    await one.mouse.up();
    const c = await newShell(two, "Control+Shift+S");
    const shares = (page) =>
      page
        .locator(".pane")
        .evaluateAll((panes) =>
          panes.map(({ dataset, style }) => [
            dataset.terminal,
            ...["left", "top", "width", "height"].map((side) =>
              Math.round(parseFloat(style[side])),
            ),
          ]),
        );
    const right = [
      [b, 30, 0, 70, 60],
      [noisy.id, 30, 60, 70, 40],
    ];
    for (const page of [one, two])
      await becomes(() => shares(page), [[a, 0, 0, 30, 50], [c, 0, 50, 30, 50], ...right]);
    assert.deepEqual([await focused(one), await focused(two)], [b, c]);

    await pane(two, a).click();
    await two.keyboard.press("Control+Shift+X");
    for (const page of [one, two])
      await becomes(() => shares(page), [[c, 0, 0, 30, 100], ...right]);
    await becomes(async () => [await focused(one), await focused(two)], [b, c]);
    await enter(one, "stty size");
    await eventually(async () => {
      const size = await server.size(b);
      assert.ok((await rows(one, b)).includes(`${size.rows} ${size.cols}`));
    });
  },
);

scenario("names that hold markup, escapes and newlines stay text", async (world) => {
  const { server } = world;
  const markup = '-x <img src=x onerror="console.error(1)">';
  const cwd = `${server.home}/<b>a\nb\u001b[31m`;
  fs.mkdirSync(cwd);
  await server.call("terminal.create", { title: markup });
  await server.run("titled", "printf '\\e]2;<script>alert(1)</script>\\a'");
  await server.call("terminal.create", { cwd });
  const page = await world.open();
  await becomes(() => tabs(page), [markup, "titled", "shell"]);
  await page.locator(".sidebar").getByText("<b>a␊b␛[31m").waitFor();
  await page.locator(".sidebar").getByText("<script>alert(1)</script>").waitFor();
  await page.keyboard.press("Control+Shift+K");
  await page.keyboard.type("onerror");
  await page.getByRole("option", { name: markup }).waitFor();
  assert.equal(await page.locator("body :is(b, script, img[src=x])").count(), 0);
  assert.equal(await page.title(), `${markup} · Berth`);
});

scenario.main(
  "output in a hidden tab is unread until it is shown, also across a reload",
  async (world) => {
    const { server } = world;
    const agent = await server.run("agent", "echo old news");
    await server.call("terminal.wait", { id: agent.id, for: "idle", idle: "1500ms" });
    const page = await world.open();
    await shows(page, /old news/);
    await newShell(page);
    const unread = () => page.locator(".terminal-row:has(.unread) .name").allTextContents();
    await enter(page, "echo seen");
    await shows(page, /^seen$/m);
    await server.run("late", "echo hello");
    await becomes(unread, ["late"]);
    await server.call("terminal.send", { id: agent.id, text: "more" });
    await becomes(unread, ["agent", "late"]);
    await page.reload();
    await becomes(unread, ["agent", "late"]);
    await button(page, / agent Unread output/)
      .last()
      .click();
    await becomes(unread, ["late"]);
  },
);

scenario("a tab is dragged to another place, for every viewer", async (world) => {
  for (const name of ["one", "two", "three"]) await world.server.run(name, "");
  const [page, other] = [await world.open(), await world.open()];
  const drag = async (from: string, to: string, order: string[]) => {
    await page.locator(".tab", { hasText: from }).dragTo(page.locator(".tab", { hasText: to }));
    for (const viewer of [page, other]) await becomes(() => tabs(viewer), order);
  };
  await drag("one", "three", ["two", "three", "one"]);
  await drag("three", "two", ["three", "two", "one"]);
});
