// Web Push on this device: what it gets, its subscription, and a test.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { describe } from "../../link/error";
import type { Preferences } from "../../model/settings";
import { type App, useApp } from "../app";
import { wantsPush } from "../notifications";
import { Check, Problem } from "../parts/controls";

type Choices = Pick<Preferences, "pushQuestions" | "pushFinished">;

/** A browser that cannot reach its push service may never answer. */
const SUBSCRIBE_TIMEOUT_MS = 30_000;

/** Why this browser cannot get pushes; null if it can. */
function obstacle(): string | null {
  if (!isSecureContext) return "Push needs Berth to be opened over HTTPS.";
  if ("PushManager" in window && "serviceWorker" in navigator) return null;
  return "This browser has no push here. On an iPhone or iPad, choose Share, Add to Home Screen, and open Berth from there.";
}

async function pushManager(): Promise<PushManager> {
  const registration = await navigator.serviceWorker.getRegistration();
  if (!registration)
    throw new Error("The page's service worker did not load. Reload, and try again.");
  return (await navigator.serviceWorker.ready).pushManager;
}

/** The browser's subscription to this server. One that was made for another key is replaced. */
async function subscription(app: App): Promise<PushSubscription> {
  const [{ key }, manager] = await Promise.all([app.link.call("push.key", {}), pushManager()]);
  const held = await manager.getSubscription();
  const heldKey = new Uint8Array(held?.options.applicationServerKey ?? new ArrayBuffer(0));
  if (
    held &&
    String.fromCharCode(...heldKey) === atob(key.replaceAll("-", "+").replaceAll("_", "/"))
  )
    return held;
  await held?.unsubscribe();
  return Promise.race([
    manager.subscribe({ userVisibleOnly: true, applicationServerKey: key }),
    new Promise<never>((_, reject) => {
      const silence = new Error("The browser's push service does not answer.");
      setTimeout(reject, SUBSCRIBE_TIMEOUT_MS, silence);
    }),
  ]);
}

/** Tells the server what to push, and returns the subscription's endpoint. */
async function subscribe(app: App, { pushQuestions, pushFinished }: Choices): Promise<string> {
  const { endpoint = "", keys = {} } = (await subscription(app)).toJSON();
  await app.link.callWithRetry("push.subscribe", {
    endpoint,
    p256dh: keys.p256dh ?? "",
    auth: keys.auth ?? "",
    page: app.shared.base.href,
    questions: pushQuestions,
    finished: pushFinished,
  });
  return endpoint;
}

/** Ends the subscription in the browser, after which its service takes no message for it. */
export async function unsubscribe(app: App): Promise<void> {
  app.shared.settings.change({ pushQuestions: false, pushFinished: false });
  const held = await (await pushManager()).getSubscription();
  if (!held) return;
  // If the server does not hear of it, the push service tells it at the next message.
  app.link.call("push.unsubscribe", { endpoint: held.endpoint }).catch(() => {});
  await held.unsubscribe();
}

/** Browsers replace subscriptions without notice, so each connection tells the server again. */
export async function renewPush(app: App): Promise<void> {
  if (obstacle() === null && Notification.permission === "granted")
    return void (await subscribe(app, app.shared.settings.current.peek()));
  app.shared.settings.change({ pushQuestions: false, pushFinished: false });
}

async function choose(app: App, choices: Choices): Promise<void> {
  if (!choices.pushQuestions && !choices.pushFinished) return unsubscribe(app);
  // First of all, since Safari asks only in direct answer to a tap.
  if ((await Notification.requestPermission()) !== "granted")
    throw new Error(
      "The browser blocks this site's notifications. Allow them in its site settings.",
    );
  await subscribe(app, choices);
  app.shared.settings.change(choices);
}

async function test(app: App): Promise<string> {
  const endpoint = await subscribe(app, app.shared.settings.current.peek());
  const { status } = await app.link.call("push.test", { endpoint });
  if (status === null) throw new Error("The push service gave the server no answer.");
  if (status < 300) return "The push service has taken it. It should show in a moment.";
  if (status !== 404 && status !== 410)
    throw new Error(`The push service refused it, with status ${status}.`);
  await unsubscribe(app);
  throw new Error("The push service has ended this subscription. Turn push on again.");
}

export function PushSettings(): JSX.Element {
  const app = useApp();
  const { pushQuestions, pushFinished } = app.shared.settings.current.value;
  const [state, setState] = useState<{ busy?: boolean; said?: string; problem?: string }>({});
  const run = (work: () => Promise<string | void>): void => {
    if (state.busy) return setState({ ...state });
    setState({ busy: true });
    work().then(
      (said) => setState({ said: said ?? undefined }),
      (error: unknown) => setState({ problem: describe(error) }),
    );
  };
  const change = (changes: Partial<Choices>): void =>
    run(() => choose(app, { pushQuestions, pushFinished, ...changes }));
  const why = obstacle();
  if (why) return <p class="muted">{why}</p>;
  return (
    <>
      <Check
        label="Push questions to this device, also while Berth is closed"
        value={pushQuestions}
        onChange={(on) => change({ pushQuestions: on })}
      />
      <Check
        label="Push when an agent has finished"
        value={pushFinished}
        onChange={(on) => change({ pushFinished: on })}
      />
      {(wantsPush(app) || state.busy) && (
        <div class="setting">
          <span role="status">{state.busy ? "Waiting for the push service…" : state.said}</span>
          <button class="button" aria-disabled={state.busy} onClick={() => run(() => test(app))}>
            Send a test
          </button>
        </div>
      )}
      <Problem>{state.problem}</Problem>
    </>
  );
}
