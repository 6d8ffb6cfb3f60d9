// Starts the page: the only place that hands the browser's socket, storage and address to the rest.
import "@preact/signals";
import { render } from "preact";
import type { Dial } from "./link/connection";
import { Credentials, parseLogin } from "./link/credentials";
import { HomeLink } from "./link/home-link";
import { Lazy } from "./model/lazy";
import { openStore } from "./model/key-value-store";
import { wantsWebgl, webglAddon } from "./terminal/renderer";
import { routeStylesThroughCssom } from "./terminal/styles";
import { AddressBar } from "./ui/address-bar";
import { Apps } from "./ui/hosts/apps";
import { followUpgrades, startServiceWorker } from "./ui/installed";
import { guardLeaving } from "./ui/leaving";
import { PageState } from "./ui/page-state";
import { ignoreStrayRepeats } from "./ui/repeats";
import { Root } from "./ui/shell/root";
import { returnStrayFocus } from "./ui/stray-focus";
import "./styles/index.css";

/** On a slow link the page goes on with the fallback font rather than stay blank. */
const FONT_TIMEOUT_MS = 3000;

const base = new URL(".", location.href);

/** `route` is under the page's own address. */
const dial =
  (route: string): Dial =>
  (events) => {
    const socket = new WebSocket(
      new URL(`${route}?pacing=1&deflate=1`, base).href.replace(/^http/, "ws"),
    );
    socket.binaryType = "arraybuffer";
    socket.addEventListener("open", events.open);
    socket.addEventListener("close", events.closed);
    socket.addEventListener("message", ({ data }: MessageEvent<string | ArrayBuffer>) =>
      events.message(data),
    );
    return {
      send: (message) => socket.readyState === WebSocket.OPEN && socket.send(message),
      close: () => socket.close(),
    };
  };

const device = openStore(() => localStorage, base.pathname);
const visit = openStore(() => sessionStorage, base.pathname);
const link = new HomeLink(dial("ws"), new Credentials(device, visit));
const shared = new PageState(device, visit, base);
const apps = new Apps(shared, link, (name) => dial(`hosts/${name}/ws`));
const wake = (): void => apps.all.peek().forEach((app) => app.link.wake());

/** A secret leaves the address bar, and so the history, before anything else happens. */
function takeLogin(hash: string): boolean {
  const login = hash ? parseLogin(hash) : null;
  if (!login) return false;
  history.replaceState(null, "", location.pathname + location.search);
  link.credentials.offered = login;
  return true;
}

const addressBar = new AddressBar(apps);
if (!addressBar.open(location.hash)) takeLogin(location.hash);
link.start();
addEventListener("hashchange", ({ newURL }) => {
  // The event comes late, and the page may have written its own address to the bar meanwhile.
  const { hash } = new URL(newURL);
  if (!addressBar.open(hash) && takeLogin(hash)) link.start();
});
addEventListener("online", wake);
addEventListener("offline", wake);
addEventListener("storage", () => {
  for (const { store } of apps.all.peek()) store.closes.sync();
  shared.settings.sync();
  const signedOut = link.state.peek().phase === "signedOut";
  if (signedOut && link.credentials.held) link.start();
  else if (!signedOut && !link.credentials.held) {
    apps.home.closeDialog();
    link.signOut();
  }
});
document.addEventListener("visibilitychange", () => document.hidden || wake());
routeStylesThroughCssom();
ignoreStrayRepeats();
returnStrayFocus(apps);
guardLeaving(apps);
followUpgrades(apps, import.meta.url);
startServiceWorker((address) => addressBar.open(address));
Lazy.failed.subscribe((failures) => {
  if (failures === 0) return;
  apps.home.store.notices.show({
    tone: "problem",
    text: "A part of the page did not load: the server is out of reach, or was upgraded.",
    action: { label: "Reload", run: () => location.reload() },
  });
});

// The font and the renderer decide the size of a cell, so both have to be there first.
const ready = Promise.allSettled([
  ...["400", "700"].map((weight) => document.fonts.load(`${weight} 1em "JetBrains Mono"`)),
  wantsWebgl(shared.settings.current.peek().renderer) && webglAddon.load(),
]);
await Promise.race([ready, new Promise((resolve) => setTimeout(resolve, FONT_TIMEOUT_MS))]);
render(<Root apps={apps} />, document.getElementById("app") ?? document.body);
