// Gives each view an address, so that a reload, Back and a link all lead to it.
import { effect, signal, untracked } from "@preact/signals";
import type { App } from "./app";
import type { Apps } from "./hosts/apps";

/** `terminal=ID`, `worktree=ID`, `changes=ID`, `health`, `devices` or `rescues`. */
const VIEW = /^(?:(terminal|worktree|changes)=(\w+)|(health|devices|rescues))$/;
/** `#VIEW` on the page's own server; `#host=NAME&VIEW` or `#host=NAME` on another host. */
const ADDRESS = /^#(?:host=(\w[\w.-]*)(?:&|$))?(.*)$/;

/** Null for what is no address. */
function parse(address: string): { host: string | null; view: string } | null {
  const [, host = null, view = ""] = ADDRESS.exec(address) ?? [];
  return VIEW.test(view) || (host !== null && view === "") ? { host, view } : null;
}

function addressOf({ name }: App, view: string): string {
  const parts = [name !== null && `host=${name}`, view].filter(Boolean);
  return parts.length > 0 ? `#${parts.join("&")}` : "";
}

export class AddressBar {
  /** An address whose terminal or worktree is not listed yet. It stays in the bar meanwhile. */
  private readonly awaited = signal<string | null>(null);
  /** The tab or page that the current entry of the history stands for. */
  private entry: string | null = null;
  private app: App | null = null;
  private terminal: string | null = null;
  /** What the bar held when it was last read or written. */
  private known = "";

  constructor(private readonly apps: Apps) {
    // Whoever has gone elsewhere meanwhile no longer waits.
    apps.shared.focusRequests.subscribe(() => (this.awaited.value = null));
    effect(() => {
      const address = this.awaited.value;
      if (address === null || apps.homeLink.access.value === null) return;
      const { host = null, view = "" } = parse(address) ?? {};
      const app = untracked(() => apps.get(host));
      void app.store.scene.value;
      // A tapped notification may name a terminal that a page just woken has yet to hear of.
      const isLastTry = !app.store.loading.value && address === location.hash;
      untracked(() => {
        // At once, so that no key goes to a terminal of another host while this one's list comes.
        apps.turnTo(app.name);
        this.arrive(app, app.name === host ? view : "", isLastTry);
      });
    });
    effect(() => {
      const app = apps.shown.value;
      const { store } = app;
      // Another host may never send its list, and the bar must not go on naming the one before.
      const isKnown = store.signedIn.value && (!store.loading.value || app.name !== null);
      if (!isKnown || this.awaited.value !== null) return;
      const { terminal, place } = store.focus.value;
      const [page, tab] = [app.page.value, store.tab.value?.id];
      untracked(() => {
        if (page === "changes") this.write(app, `changes=${place}`);
        else if (page !== "terminals") this.write(app, page);
        else if (terminal) this.write(app, `terminal=${terminal}`, tab, terminal);
        else this.write(app, place ? `worktree=${place}` : "");
      });
    });
  }

  /** Turns to the view of an address, now or as soon as it is listed. False if it is none. */
  open(address: string): boolean {
    this.known = location.hash;
    const isBackAtStart = address === "" && location.hash === "" && this.entry !== null;
    if (!parse(address) && !isBackAtStart) return false;
    this.apps.home.closeDialog();
    // The browser is at that entry already, or the view that it replaces was never chosen.
    if (address === location.hash) this.entry = null;
    this.awaited.value = address;
    return true;
  }

  private arrive(app: App, view: string, isLastTry: boolean): void {
    const { terminals, worktrees } = app.store.scene.peek();
    const [, kind, id = "", page] = VIEW.exec(view) ?? [];
    if (page === "health" || page === "devices" || page === "rescues") app.go(page);
    else if (kind === "terminal" && terminals.has(id)) app.showQuestion(id);
    else if (worktrees.has(id)) app.showWorktree(id, kind === "changes" ? kind : "terminals");
    else if (isLastTry) app.go("terminals");
  }

  /** Another tab or page is a step that Back undoes. Another pane, or leaving what has gone, is none. */
  private write(app: App, view: string, tab = view, terminal: string | null = null): void {
    const [address, entry] = [addressOf(app, view), addressOf(app, tab)];
    // Back changes the bar some time before its event comes, and its entry must not be overwritten.
    if (location.hash !== this.known && parse(location.hash)) return;
    const hasGone =
      this.terminal !== null &&
      this.app === app &&
      !app.store.scene.peek().terminals.has(this.terminal);
    const isFirstTerminal = this.entry === addressOf(app, "") && terminal !== null;
    const isStep = this.entry !== null && this.entry !== entry && !hasGone && !isFirstTerminal;
    this.entry = entry;
    this.app = app;
    this.terminal = terminal;
    if (address === location.hash) return;
    try {
      history[isStep ? "pushState" : "replaceState"](
        null,
        "",
        address || location.pathname + location.search,
      );
    } catch {
      // Safari refuses more than a hundred changes in ten seconds, as a held key makes.
    }
    this.known = location.hash;
  }
}
