// The browser's notifications: asking for them, and showing one.
import { computed, effect, type ReadonlySignal } from "@preact/signals";
import type { Terminal } from "../generated/protocol";
import { Alerts, type Announce, eventOf } from "../model/alerts";
import { needsInput, statusMessage, statusVerdict } from "../model/status";
import { visible } from "../model/wording";
import type { App } from "./app";
import type { Apps } from "./hosts/apps";
import { placeOf } from "./hosts/asking";

/** After this long without a key, a touch or the mouse, the user may have walked away from the page. */
const PRESENCE_MS = 120_000;

/** The terminals of a host that someone is looking at. */
export function watchedIn({ shared, store, isShown, page, zoomed }: App): readonly string[] {
  const [tab, { terminal }] = [store.tab.value, store.focus.value];
  const isInView = shared.inSight.value && shared.inFront.value && isShown.value;
  if (!tab || !isInView || page.value !== "terminals") return [];
  const single = shared.narrow.value || zoomed.value;
  return tab.terminals.filter((id) => !single || id === terminal);
}

/** Notifies of a host's events, or reports them as seen, until the result is called. */
export function followEvents(app: App): () => void {
  const watched = computed(() => watchedIn(app));
  const stopReporting = reportSeen(app, watched);
  const alerts = new Alerts(app.store, app.device, watched, announcer(app.apps, app.name));
  return () => {
    stopReporting();
    alerts.stop();
  };
}

/** Tells the page's own server of the events that happen before the user's eyes, so that no device is pushed them. */
function reportSeen(app: App, watched: ReadonlySignal<readonly string[]>): () => void {
  const host = app.name ?? undefined;
  let reported: string[] = [];
  return effect(() => {
    const [{ terminals }, { connection }] = [app.store.scene.value, app.apps.homeLink];
    const before = reported;
    reported = [];
    for (const id of watched.value) {
      const terminal = terminals.get(id);
      const event = terminal && eventOf(terminal);
      if (!event || !connection || Date.now() - app.shared.activeAt > PRESENCE_MS) continue;
      reported.push(event);
      if (!before.includes(event))
        connection.call("push.seen", { id, since: terminal.status.since, host }).catch(() => {});
    }
  });
}

/** Whether this device has asked the server to push it anything. A shared link has no say in that. */
export function wantsPush({ shared, apps }: App): boolean {
  const { pushQuestions, pushFinished } = shared.settings.current.value;
  return (pushQuestions || pushFinished) && !apps.homeLink.credentials.isGuest;
}

export function notificationsAreOn({ shared: { settings } }: App): boolean {
  return settings.current.value.notify && window.Notification?.permission === "granted";
}

/** Resolves to why they cannot be had, or to null once they are on. */
export async function turnOnNotifications({ shared: { settings } }: App): Promise<string | null> {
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

/** Shows the notifications about one host's terminals. */
export function announcer(apps: Apps, host: string | null): Announce {
  return (terminal, event) => announce(apps, host, terminal, event);
}

function announce(apps: Apps, host: string | null, terminal: Terminal, event: string): () => void {
  const { pushQuestions, pushFinished } = apps.shared.settings.current.peek();
  const isPushed = needsInput(terminal) ? pushQuestions : pushFinished;
  if (!notificationsAreOn(apps.home) || isPushed) return () => {};
  const scene = apps.find(host)?.store.scene.peek();
  const where = [apps.areSeveral.peek() && apps.label(host), scene && placeOf(terminal, scene)];
  const title = `${visible(terminal.title)}: ${statusVerdict(terminal).label}`;
  const lines = [statusMessage(terminal), where.filter(Boolean).join(" · ")];
  // Two tabs that announce an event at the same moment show one notification, by its tag.
  const shown = new Notification(title, {
    body: lines.filter(Boolean).join("\n"),
    icon: "icon-192.png",
    tag: event,
  });
  shown.addEventListener("click", () => {
    window.focus();
    apps.home.closeDialog();
    apps.get(host).showQuestion(terminal.id);
  });
  return () => shown.close();
}
