// Shows push messages, and says so when the server is out of reach. It keeps no copy of the page, so
// whatever runs has come from the server as it is now.
declare const self: ServiceWorkerGlobalScope;

/** A host that drops packets, as when a VPN is off, would leave the window blank for minutes. */
const PAGE_TIMEOUT_MS = 10_000;
/** What a proxy answers when it cannot reach the server. */
const PROXY_FAILURES = [502, 503, 504];
const OFFLINE_PAGE = `<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="dark light">
<script>setTimeout(() => location.reload(), 3000);
navigator.serviceWorker.onmessage = ({ data }) => (location.hash = data)</script><title>Berth</title>
<main style="max-width:24em;margin:30vh auto 0;padding:0 1em;font:1rem/1.5 system-ui;text-align:center">
<h1 style="font-size:1.3em">Berth is out of reach</h1>
<p>Check this device's network and VPN. This page keeps trying, and opens by itself when the server answers.`;

/** The part of a declarative Web Push message that the server fills. */
interface Pushed {
  notification: { title: string; body: string; navigate: string; tag: string };
}

async function pageOrApology(request: Request): Promise<Response> {
  const answer = await Promise.race([
    fetch(request).catch(() => null),
    new Promise<null>((resolve) => setTimeout(resolve, PAGE_TIMEOUT_MS, null)),
  ]);
  if (answer && !PROXY_FAILURES.includes(answer.status)) return answer;
  const headers = {
    "content-type": "text/html",
    "content-security-policy":
      "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'",
  };
  return new Response(OFFLINE_PAGE, { headers });
}

function isPage(url: string): boolean {
  return new URL(url).pathname === new URL(self.registration.scope).pathname;
}

/** Turns a page that is open to the address, since a load would cost it what is being typed. */
async function open(address: string): Promise<unknown> {
  const page = (await self.clients.matchAll()).find(({ url }) => isPage(url));
  if (!(page instanceof WindowClient)) return self.clients.openWindow(address);
  page.postMessage(new URL(address).hash, []);
  return page.focus();
}

self.addEventListener("install", () => void self.skipWaiting());
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));
self.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.mode === "navigate" && isPage(request.url)) event.respondWith(pageOrApology(request));
});
self.addEventListener("push", (event) => {
  if (!event.data) return;
  const { title, body, navigate, tag } = (event.data.json() as Pushed).notification;
  // Without `renotify`, a terminal's second question would replace its first in silence.
  const options = { body, tag, renotify: true, data: navigate, icon: "icon-192.png" };
  event.waitUntil(self.registration.showNotification(title, options));
});
self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(String(event.notification.data ?? self.registration.scope)));
});
