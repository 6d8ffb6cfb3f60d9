// Web Push, from a status on the server to a notification and a tap on it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { WebSocket } from "ws";
import { PHONE } from "../support/browser";
import { PushService } from "../support/push-service";
import { makeRepo } from "../support/repo";
import type { Server } from "../support/server";
import { becomes } from "../support/wait";
import { button, pane, scenarios, shows } from "../support/world";

const scenario = scenarios();

/** Makes one call with a token, and returns the whole reply. */
async function callAs(server: Server, token: string, method: string, params: object) {
  const headers = { authorization: `Bearer ${token}` };
  const socket = new WebSocket(`${server.url.replace("http", "ws")}/ws`, { headers });
  await once(socket, "open");
  socket.send(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }));
  const [reply] = await once(socket, "message");
  socket.close();
  return JSON.parse(String(reply));
}

async function ask(server: Server, id: string, message: string) {
  await server.call("agent.report", { id, state: "working" });
  await server.call("agent.report", { id, state: "needs_input", message });
}

scenario(
  "each device is told once of what it chose, whatever its service answers",
  async ({ server }) => {
    const service = await new PushService().start(server);
    const { id: repo } = await server.call("repo.add", {
      path: makeRepo(server, "shop", { a: "" }),
    });
    const agent = await server.call("agent.start", {
      repo,
      name: "cart",
      command: ["sh", "-c", "read x; exit 3"],
    });
    const [shell, other] = [await server.run("shell", ""), await server.run("other", "")];
    await ask(server, other.id, "older than the subscriptions");
    const subscribed = async (answers = [], wants = [true, true], access = {}) => {
      const device = Object.assign(service.device(), { answers });
      const { id, token } = await server.call("token.create", access);
      assert.deepEqual(
        (await callAs(server, token, "push.subscribe", device.wanting(...wants))).result,
        {},
      );
      return Object.assign(device, { id, token });
    };
    const [all, gone, limited, silent, revoked] = [
      await subscribed(),
      await subscribed([410]),
      await subscribed([429, 429]),
      await subscribed([null]),
      await subscribed(),
    ];
    const finishedOnly = await subscribed([], [false, true]);
    const guest = await subscribed([], [true, true], { readOnly: true, terminal: other.id });

    await ask(server, shell.id, 'May I "push" 漢字?');
    const question = 'shell needs input: May I "push" 漢字?';
    await becomes(() => all.log, [`201 ${question}`]);
    await becomes(() => revoked.log.length, 1);
    await server.call("token.revoke", { id: revoked.id });
    await becomes(
      () => limited.log,
      [429, 429, 201].map((status) => `${status} ${question}`),
    );
    assert.ok(limited.requests[1].at - limited.requests[0].at >= 2000, "Retry-After is kept");
    const [{ text, claims, key }] = all.requests;
    assert.equal(
      JSON.parse(text).notification.navigate,
      `https://box.example.net/b/#terminal=${shell.id}`,
    );
    assert.equal(claims.sub, "https://box.example.net");

    // The question still stands, and the silent service has never answered.
    await server.kill("SIGKILL");
    await server.start();
    assert.equal((await server.call("push.key", {})).key, key);
    await server.call("terminal.send", { id: agent.id, enter: true });
    const end = "201 cart exited with code 3: ";
    await becomes(() => all.log, [`201 ${question}`, end]);
    await becomes(() => silent.log, [`null ${question}`, end]);
    await becomes(() => finishedOnly.log, [end]);
    await ask(server, other.id, "new");
    await becomes(() => guest.log, ["201 other needs input: new"]);
    assert.deepEqual([gone.log, revoked.log], [[`410 ${question}`], [`201 ${question}`]]);

    const refusal = async (changes: object) =>
      (await callAs(server, all.token, "push.subscribe", { ...all.wanting(), ...changes })).error
        .message;
    assert.match(await refusal({ endpoint: `${server.url}/healthz` }), /not a known push service/);
    assert.match(await refusal({ p256dh: all.auth }), /p256dh/);
    assert.match(await refusal({ auth: "" }), /auth/);
    assert.match(await refusal({ page: "javascript:alert(1)" }), /page/);
    const stranger = await callAs(server, guest.token, "push.test", { endpoint: all.endpoint });
    assert.match(stranger.error.message, /not subscribed/);
  },
);

scenario(
  "a phone subscribes, is spared what it shows, and a tap opens the question",
  async (world) => {
    const { server, relay } = world;
    const device = (await new PushService().start(server)).device();
    const shown = await server.run("shown", "echo ready");
    const hidden = await server.run(
      "hidden",
      "read x; select it in tea coffee; do echo got $it; done",
    );
    const page = await world.blank(PHONE);
    const context = page.context();
    await context.grantPermissions(["notifications"]);
    // The browser's own push service is on the internet.
    await context.addInitScript(({ endpoint, p256dh, auth }) => {
      const held = {
        endpoint,
        options: {},
        toJSON: () => ({ endpoint, keys: { p256dh, auth } }),
        unsubscribe() {},
      };
      PushManager.prototype.subscribe = async () => held as never;
      PushManager.prototype.getSubscription = async () => held as never;
    }, device.wanting());
    await page.goto(`${relay.url}/#token=${server.token}`);
    await shows(page, /ready/, shown.id);
    await button(page, "Open the sidebar").tap();
    await button(page, "Settings").tap();
    await page.getByLabel("Push questions").click();
    await becomes(() => page.getByLabel("Push questions").isChecked(), true);
    device.answers = [403];
    await button(page, "Send a test").tap();
    await page.getByText("refused it, with status 403").waitFor();
    await button(page, "Send a test").tap();
    await page.getByText("The push service has taken it").waitFor();
    await button(page, "Close dialog").tap();

    // A shared link that is tried in the same browser leaves the subscription alone.
    const link = await server.call("token.create", { readOnly: true, terminal: shown.id });
    const guest = await context.newPage();
    await guest.goto(`${relay.url}/#token=${link.token}`, { waitUntil: "networkidle" });
    await shows(guest, /ready/);
    await guest.close();

    await ask(server, shown.id, "before my eyes");
    await server.call("terminal.send", { id: hidden.id, enter: true });
    await becomes(() => device.log.length, 3);
    assert.match(device.log[2], /^201 hidden needs input: .*#\?/s);

    const [worker] = context.serviceWorkers();
    const session = await context.newCDPSession(page);
    const registered = new Promise<string>((resolve) =>
      session.on("ServiceWorker.workerRegistrationUpdated", ({ registrations }) =>
        registrations.map(({ registrationId }) => resolve(registrationId)),
      ),
    );
    await session.send("ServiceWorker.enable");
    const pushed = {
      origin: relay.url,
      registrationId: await registered,
      data: device.requests[2].text,
    };
    // Chromium drops a notification from its list if the list is read while it is being shown.
    await worker.evaluate(`{
      const show = registration.showNotification.bind(registration);
      registration.showNotification = (...what) => show(...what).then(() => (self.isShown = true));
    }`);
    await session.send("ServiceWorker.deliverPushMessage", pushed);
    await becomes(() => worker.evaluate("self.isShown"), true);
    const titles = "registration.getNotifications().then((all) => all.map(({ title }) => title))";
    assert.deepEqual(await worker.evaluate(titles), ["hidden needs input"]);
    // An event that a script has made may not focus a window, or keep the worker waiting.
    await worker.evaluate(`registration.getNotifications().then(([notification]) => {
    WindowClient.prototype.focus = ExtendableEvent.prototype.waitUntil = () => {};
    dispatchEvent(new NotificationEvent("notificationclick", { notification }));
  })`);
    await pane(page, hidden.id).waitFor();
    const coffee = page.getByRole("button", { name: "coffee" });
    await becomes(() => coffee.getAttribute("aria-disabled").then((it) => it === "true"), false);
    await coffee.tap();
    await shows(page, /got coffee/, hidden.id);
    assert.equal(device.log.filter((line) => line.includes("before my eyes")).length, 0);
  },
);

scenario(
  "another host's question is pushed unless it is seen, and leads to that host",
  async (world) => {
    const { server, relay } = world;
    const device = (await new PushService().start(server)).device();
    const east = await world.host("east");
    const [shown, hidden] = [await east.run("shown", "echo ready"), await east.run("hidden", "")];
    await callAs(server, server.token, "push.subscribe", device.wanting());
    const page = await world.open();
    await page.goto(`${relay.url}/#host=east&terminal=${shown.id}`);
    await shows(page, /ready/, shown.id);

    await ask(east, shown.id, "before my eyes");
    await becomes(() => relay.calls("push.seen").map(({ params }) => params.host), ["east"]);
    await ask(east, hidden.id, "behind my back");
    await becomes(() => device.log.some((line) => line.includes("behind my back")), true);
    assert.equal(device.log.length, 1);

    const { hash } = new URL(JSON.parse(device.requests[0].text).notification.navigate);
    assert.equal(hash, `#host=east&terminal=${hidden.id}`);
    await button(page, "Devices and sharing").click();
    await page.getByRole("heading", { name: "Devices and sharing" }).waitFor();
    // As the service worker hands on a tap.
    await page.evaluate(
      (data) => navigator.serviceWorker.dispatchEvent(new MessageEvent("message", { data })),
      hash,
    );
    await pane(page, hidden.id).waitFor();
  },
);
