// The browser's notifications: asking for them, and showing one.
import type { Terminal } from "../generated/protocol";
import { statusMessage, statusVerdict } from "../model/status";
import { placeName, visible } from "../model/wording";
import type { App } from "./app";

const WEBHOOK = "The server's webhook can notify you instead.";

export function notificationsAreOn({ settings }: App): boolean {
  return settings.current.value.notify && window.Notification?.permission === "granted";
}

/** Resolves to why they cannot be had, or to null once they are on. */
export async function turnOnNotifications({ settings }: App): Promise<string | null> {
  if (!isSecureContext) return `Browsers notify only over HTTPS or from localhost. ${WEBHOOK}`;
  try {
    if ((await Notification.requestPermission()) !== "granted")
      return "The browser blocks this site's notifications. Allow them in its site settings.";
    // A phone's browser gives the permission, and then refuses here.
    void new Notification("Notifications are on", {
      body: "Berth will say when a terminal needs input, while this page is open.",
    });
  } catch {
    return `This browser shows no notifications for a page. ${WEBHOOK}`;
  }
  settings.change({ notify: true });
  return null;
}

export function announce(app: App, terminal: Terminal, event: string): () => void {
  if (!notificationsAreOn(app)) return () => {};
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
    app.show(terminal.id);
  });
  return () => shown.close();
}
