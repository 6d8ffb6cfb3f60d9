// What keeps a page that lives for weeks current and reachable: its service worker, and upgrades.
import type { Apps } from "./hosts/apps";
import { hasUnsentWork } from "./leaving";

/** The part of Trusted Types that the content policy requires for a worker's address. */
interface Policies {
  createPolicy(
    name: string,
    rules: { createScriptURL(): string },
  ): { createScriptURL(url: string): string };
}

const SCRIPT = "service-worker.js";

/** Registers the service worker, which only HTTPS and localhost have. `open` takes a tapped address. */
export function startServiceWorker(open: (address: string) => void): void {
  const workers: ServiceWorkerContainer | undefined = navigator.serviceWorker;
  const { trustedTypes } = window as { trustedTypes?: Policies };
  const policy = trustedTypes?.createPolicy("service-worker", { createScriptURL: () => SCRIPT });
  // Without it the page works, and only push and the offline notice are missing.
  workers?.register(policy?.createScriptURL("") ?? SCRIPT).catch(() => {});
  workers?.addEventListener("message", ({ data }) => open(String(data)));
  workers?.startMessages();
}

/** After each login, reloads if the server has another page by now. It asks if that would lose anything. */
export function followUpgrades({ home: app, all }: Apps, ownScript: string): void {
  const check = async (): Promise<void> => {
    const answer = await fetch(app.shared.base, { cache: "no-cache" });
    const script = /assets\/main-\w+\.js/.exec(await answer.text())?.[0];
    if (!script || ownScript.endsWith(script)) return;
    if (!all.peek().some(hasUnsentWork) && !app.dialog.peek()) return location.reload();
    const action = { label: "Reload", run: (): void => location.reload() };
    app.store.notices.show({ tone: "info", text: "The server has been upgraded.", action });
  };
  app.link.state.subscribe(({ phase }) => {
    if (phase === "online") check().catch(() => {});
  });
}
