// Gives each view an address, so that a reload, Back and a link all lead to it.
import { computed, effect, signal, untracked } from "@preact/signals";
import type { App } from "./app";

/** `#terminal=ID`, `#worktree=ID`, `#changes=ID`, `#health`, `#devices` or `#rescues`. */
const ADDRESS = /^#(?:(terminal|worktree|changes)=(\w+)|(health|devices|rescues))$/;

export class AddressBar {
  /** An address whose terminal or worktree is not listed yet. It stays in the bar meanwhile. */
  private readonly awaited = signal<string | null>(null);
  /** The tab or page that the current entry of the history stands for. */
  private entry: string | null = null;
  private terminal: string | null = null;
  /** What the bar held when it was last read or written. */
  private known = "";

  constructor(private readonly app: App) {
    const { store, link } = app;
    const isListed = computed(() => link.access.value !== null && !store.loading.value);
    // Whoever has gone elsewhere meanwhile no longer waits.
    app.focusRequests.subscribe(() => (this.awaited.value = null));
    effect(() => {
      const address = this.awaited.value;
      void store.scene.value;
      if (address === null || link.access.value === null) return;
      // A tapped notification may name a terminal that a page just woken has yet to hear of.
      const isLastTry = isListed.value && address === location.hash;
      untracked(() => this.arrive(address, isLastTry));
    });
    effect(() => {
      if (!isListed.value || this.awaited.value !== null) return;
      const { terminal, place } = store.focus.value;
      const [page, tab] = [app.page.value, store.tab.value?.id];
      untracked(() => {
        if (page === "changes") this.write(`#changes=${place}`);
        else if (page !== "terminals") this.write(`#${page}`);
        else if (terminal) this.write(`#terminal=${terminal}`, tab, terminal);
        else this.write(place ? `#worktree=${place}` : "");
      });
    });
  }

  /** Turns to the view of an address, now or as soon as it is listed. False if it is none. */
  open(address: string): boolean {
    this.known = location.hash;
    const isBackAtStart = address === "" && location.hash === "" && this.entry !== null;
    if (!ADDRESS.test(address) && !isBackAtStart) return false;
    this.app.closeDialog();
    // The browser is at that entry already, or the view that it replaces was never chosen.
    if (address === location.hash) this.entry = null;
    this.awaited.value = address;
    return true;
  }

  private arrive(address: string, isLastTry: boolean): void {
    const { app } = this;
    const { terminals, worktrees } = app.store.scene.peek();
    const [, kind, id = "", page] = ADDRESS.exec(address) ?? [];
    if (page === "health" || page === "devices" || page === "rescues") app.go(page);
    else if (kind === "terminal" && terminals.has(id)) app.showQuestion(id);
    else if (worktrees.has(id)) app.showWorktree(id, kind === "changes" ? kind : "terminals");
    else if (isLastTry) app.go("terminals");
  }

  /** Another tab or page is a step that Back undoes. Another pane, or leaving what has gone, is none. */
  private write(address: string, entry = address, terminal: string | null = null): void {
    // Back changes the bar some time before its event comes, and its entry must not be overwritten.
    if (location.hash !== this.known && ADDRESS.test(location.hash)) return;
    const hasGone =
      this.terminal !== null && !this.app.store.scene.peek().terminals.has(this.terminal);
    const isFirstTerminal = this.entry === "" && terminal !== null;
    const isStep = this.entry !== null && this.entry !== entry && !hasGone && !isFirstTerminal;
    this.entry = entry;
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
