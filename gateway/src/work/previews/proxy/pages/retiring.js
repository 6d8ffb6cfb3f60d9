// Takes the place of a service worker whose preview has ended, and hands its pages to the network.
addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => event.waitUntil(retire()));

async function retire() {
  await registration.unregister();
  for (const page of await clients.matchAll({ type: "window" })) void page.navigate(page.url);
}
