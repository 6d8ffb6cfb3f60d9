// The browser's notifications: asking for them, and showing one.
import { effect, type ReadonlySignal } from "@preact/signals";
import type { Terminal } from "../generated/protocol";
import { eventOf } from "../model/alerts";
import { needsInput, statusMessage, statusVerdict } from "../model/status";
import type { Store } from "../model/store";
import { placeName, visible } from "../model/wording";
import type { App } from "./app";

/** After this long without a key, a touch or the mouse, the user may have walked away from the page. */
const PRESENCE_MS = 120_000;

/** Tells the server of the events that happen before the user's eyes, so that no device is pushed them. */
export function reportSeen(store: Store, watched: ReadonlySignal<readonly string[]>): void {
  let activeAt = Date.now();
  for (const name of ["keydown", "pointerdown", "pointermove", "focus"])
    addEventListener(name, () => (activeAt = Date.now()), { capture: true, passive: true });
  let reported: string[] = [];
  effect(() => {
    const [{ terminals }, { connection }] = [store.scene.value, store.link];
    const before = reported;
    reported = [];
    for (const id of watched.value) {
      const terminal = terminals.get(id);
      const event = terminal && eventOf(terminal);
      if (!event || !connection || Date.now() - activeAt > PRESENCE_MS) continue;
      reported.push(event);
      if (!before.includes(event))
        connection.call("push.seen", { id, since: terminal.status.since }).catch(() => {});
    }
  });
}

/** Whether this device has asked the server to push it anything. A shared link has no say in that. */
export function wantsPush({ settings, link }: App): boolean {
  const { pushQuestions, pushFinished } = settings.current.value;
  return (pushQuestions || pushFinished) && !link.credentials.isGuest;
}

export function notificationsAreOn({ settings }: App): boolean {
  return settings.current.value.notify && window.Notification?.permission === "granted";
}

/** Resolves to why they cannot be had, or to null once they are on. */
export async function turnOnNotifications({ settings }: App): Promise<string | null> {
  if (!isSecureContext) return "Browsers notify only over HTTPS or from localhost.";
  try {
    if ((await Notification.requestPermission()) !== "granted")
      return "The browser blocks this site's notifications. Allow them in its site settings.";
    // A phone's browser gives the permission, and then refuses here.
    void new Notification("Notifications are on", {
      body: "Berth will say when a terminal needs input, while this page is open.",
    });
  } catch {
    return "This browser shows no notifications for an open page. Use push, in the settings.";
  }
  settings.change({ notify: true });
  return null;
}

export function announce(app: App, terminal: Terminal, event: string): () => void {
  const { pushQuestions, pushFinished } = app.settings.current.peek();
  const isPushed = needsInput(terminal) ? pushQuestions : pushFinished;
  if (!notificationsAreOn(app) || isPushed) return () => {};
  const scene = app.store.scene.peek();
  const worktree = scene.worktrees.get(terminal.worktree ?? "");
  const title = `${visible(terminal.title)}: ${statusVerdict(terminal).label}`;
  const lines = [statusMessage(terminal), worktree && placeName(worktree, scene)];
  // Two tabs that announce an event at the same moment show one notification, by its tag.
  const shown = new Notification(title, {
    body: lines.filter(Boolean).join("\n"),
    icon: "icon-192.png",
    tag: event,
  });
  shown.addEventListener("click", () => {
    window.focus();
    app.closeDialog();
    app.showQuestion(terminal.id);
  });
  return () => shown.close();
}
