// Opens what terminals point at. `localhost` there is the server, so it goes through a preview.
import type { OfferedLink } from "../../generated/protocol";
import { describe, hasCode } from "../../link/error";
import { isLocal, isWebAddress, reachablePreview } from "../../model/addresses";
import type { Notice } from "../../model/notices";
import { visible } from "../../model/wording";
import type { App } from "../app";
import { openOnDemand } from "../on-demand";

const RETRY_MS = 5000;

function openTab(url: URL): void {
  window.open(url, "_blank", "noopener,noreferrer");
}

/** Call it from a click, or the browser blocks the new tab. */
export function openLink(app: App, address: string, terminal?: string): void {
  let url: URL;
  try {
    url = new URL(address);
  } catch {
    return app.store.notices.problem(`“${visible(address)}” is not an address.`);
  }
  if (url.protocol !== "http:" || !isLocal(url) || !app.store.owner.peek()) return openTab(url);
  // Opened now and led on later, since a browser allows a new tab only during the click.
  const tab = window.open();
  if (tab) tab.opener = null;
  const port = Number(url.port || 80);
  const path = url.pathname.replace(/^\/+/, "/") + url.search;
  const host = app.name ?? undefined;
  app.apps.homeLink.callWithRetry("preview.open", { port, path, terminal, host }).then(
    (opened) => {
      const link = reachablePreview(app.shared.base, opened.url + url.hash);
      const action = { label: "Open", run: (): void => openTab(link) };
      if (tab) tab.location.replace(link);
      else app.store.notices.show({ tone: "info", text: `Port ${port} is ready.`, action });
    },
    (error: unknown) => {
      // On the server's own machine, a port that is no terminal's may still answer.
      if (tab && !host && isLocal(app.shared.base) && hasCode(error, "not_listening"))
        return tab.location.replace(url);
      tab?.close();
      app.store.notices.show({
        tone: "problem",
        text: `The preview did not open. ${describe(error)}`,
        action: { label: "Previews", run: () => showPreviews(app) },
      });
    },
  );
}

export function showPreviews(app: App): void {
  openOnDemand(app, ({ Previews }) => <Previews />);
}

export function finishSignIn(app: App, terminal: string): void {
  openOnDemand(app, ({ SignIn }) => <SignIn terminal={terminal} />);
}

function noticeOf(app: App, { id, terminal, url }: OfferedLink): Notice {
  const title = visible(app.store.scene.peek().terminals.get(terminal)?.title ?? terminal);
  // The server has checked that the link begins with a scheme and a host.
  const host = visible(url.split(/[/?#]/)[2]?.split("@").pop() ?? "");
  const returnsToServer = /[?&]\w+=http(:|%3A)(\/|%2F){2}(localhost|127\.0\.0\.1)/i.test(url);
  const run = (): void => {
    openLink(app, url, terminal);
    if (returnsToServer) finishSignIn(app, terminal);
  };
  return {
    tone: "info",
    text: `“${title}” offers a page at ${host}`,
    action: { label: "Open", run },
    dismissed: () => void app.link.call("link.dismiss", { id }).catch(() => {}),
  };
}

/** Shows a notice for each link on offer, until the result is called or the connection ends. */
export function followOffers(app: App): () => void {
  const { notices } = app.store;
  const shown = new Map<string, Notice>();
  let stopped = false;
  const show = (offers: OfferedLink[]): void => {
    for (const [id, notice] of shown)
      if (!offers.some((offer) => offer.id === id) && shown.delete(id)) notices.dismiss(notice);
    for (const offer of offers.filter(({ id }) => !shown.has(id))) {
      const notice = noticeOf(app, offer);
      shown.set(offer.id, notice);
      notices.show(notice);
    }
  };
  const ask = (after?: string): void =>
    void app.link.call("link.list", { after }).then(
      ({ offers, version }) => {
        if (stopped) return;
        // A host checks its own offers, but is not trusted to.
        show(offers.filter(({ url }) => isWebAddress(url)));
        ask(version);
      },
      // A new connection asks anew, and stops this. A host of the first release has no offers.
      (error: unknown) =>
        hasCode(error, "method_not_found") || setTimeout(() => stopped || ask(after), RETRY_MS),
    );
  ask();
  return () => {
    stopped = true;
    show([]);
  };
}
