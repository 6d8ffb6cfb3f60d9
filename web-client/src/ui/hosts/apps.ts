// One app for the page's own server and one for each host that is open, and which of them is shown.
import { batch, computed, effect, signal, untracked } from "@preact/signals";
import type { Dial } from "../../link/connection";
import { nameIdsWith } from "../../link/error";
import type { HomeLink } from "../../link/home-link";
import { RelayedLink } from "../../link/relayed-link";
import { hostsWithCloses } from "../../model/closes";
import { HostList } from "../../model/host-list";
import { isReached } from "../../model/host-status";
import { HOSTS_PREFIX } from "../../model/key-value-store";
import { nameOf } from "../../model/wording";
import { App } from "../app";
import { isCheckingClose } from "../dialogs/close";
import { hasUnsentWork } from "../leaving";
import { followEvents } from "../notifications";
import type { PageState } from "../page-state";
import { askingEverywhere } from "./asking";

/** With this many hosts or fewer, all start open. More trees than that are too long to read. */
const ALL_OPEN_UP_TO = 8;
/** Each open host costs a socket, a list of terminals and three polls. Browsers allow about 200 sockets. */
const MOST_OPEN = 16;

interface OpenHost {
  app: App;
  stop(): void;
}

/** Wherever a host is named, `null` is the page's own server. */
export class Apps {
  readonly home: App;
  readonly list: HostList;
  readonly shownName = signal<string | null>(null);
  private readonly open = signal<ReadonlyMap<string, OpenHost>>(new Map());
  /** The hosts that someone has expanded or collapsed, the latest last. */
  private readonly chosen = signal<ReadonlyMap<string | null, boolean>>(new Map());

  readonly all = computed(() => [
    this.home,
    ...[...this.open.value.values()].map(({ app }) => app),
  ]);
  readonly shown = computed(() => this.find(this.shownName.value) ?? this.home);
  /** Whether there is more than one server to tell apart. */
  readonly areSeveral = computed(() => !this.list.isEmpty.value || this.open.value.size > 0);
  readonly asking = computed(() => askingEverywhere(this));

  constructor(
    readonly shared: PageState,
    readonly homeLink: HomeLink,
    private readonly dialHost: (name: string) => Dial,
  ) {
    this.home = new App(this, null, homeLink);
    this.list = new HostList(this.home.store);
    followEvents(this.home);
    nameIdsWith((id) =>
      this.all
        .peek()
        .map(({ store }) => nameOf(id, store.scene.peek()))
        .find(Boolean),
    );
    homeLink.onLoginEnd(() => this.forgetLogin());
    effect(() => {
      const names = [...this.list.summaries.value.keys()];
      const [shown, chosen] = [this.shownName.value, this.chosen.value];
      const expanded = [...chosen.keys()].reverse().filter((name) => chosen.get(name));
      const usual = names.length <= ALL_OPEN_UP_TO ? names.filter((name) => !chosen.has(name)) : [];
      untracked(() => this.keepOpen(shown, [...expanded, ...usual]));
    });
  }

  /** A host's app, if it is open. */
  find(name: string | null): App | undefined {
    return name === null ? this.home : this.open.value.get(name)?.app;
  }

  /** A host's app, opened if need be. A limited token has only the page's own server. */
  get(name: string | null): App {
    if (name === null || !this.home.store.owner.peek()) return this.home;
    return batch(() => {
      if (!this.open.peek().has(name)) this.setExpanded(name, true);
      return this.start(name);
    });
  }

  /** Shows a host as it was left. `App.go` also hands it the keyboard. */
  turnTo(name: string | null): void {
    if (name === this.shownName.peek()) return;
    batch(() => {
      this.shownName.value = this.get(name).name;
      this.setExpanded(this.shownName.peek(), true);
    });
  }

  /** What the page calls a host. */
  label(name: string | null): string {
    return name ?? this.list.ownName.value ?? "This server";
  }

  /** Whether the sidebar shows the host's tree. */
  isExpanded(name: string | null): boolean {
    return !!this.find(name) && this.chosen.value.get(name) !== false;
  }

  setExpanded(name: string | null, isExpanded: boolean): void {
    const chosen = new Map(this.chosen.peek());
    chosen.delete(name);
    this.chosen.value = chosen.set(name, isExpanded);
  }

  /** Opens as many of `wanted` as the limit allows, from the first, and closes the rest. */
  private keepOpen(shown: string | null, wanted: readonly (string | null)[]): void {
    const listed = this.list.summaries.value;
    const needed = [...this.open.value].filter(([name, { app }]) => name === shown || isInUse(app));
    const kept = new Set(needed.map(([name]) => name));
    // A close that was queued before a reload has to be sent, whether or not its host is looked at.
    for (const name of [...hostsWithCloses(this.homeLink.storage), ...wanted])
      if (name !== null && listed.has(name) && kept.size < MOST_OPEN) kept.add(name);
    batch(() => {
      for (const name of this.open.peek().keys()) if (!kept.has(name)) this.stop(name);
      for (const name of kept) this.start(name);
    });
  }

  private start(name: string): App {
    const login = this.homeLink.access.peek();
    const existing = this.open.peek().get(name);
    if (existing || !login) return existing?.app ?? this.home;
    const link = new RelayedLink(this.dialHost(name), this.homeLink, name, login);
    const app = new App(this, name, link);
    const stopEvents = followEvents(app);
    // The relay knows first that a host is back, which saves the link its wait.
    const stopWaking = computed(() => isReached(app.summary.value)).subscribe((isBack) => {
      const state = link.state.peek();
      if (isBack && state.phase === "dialling" && state.failures > 0) link.wake();
    });
    const stop = (): void => {
      stopEvents();
      stopWaking();
      link.stop();
    };
    this.open.value = new Map(this.open.peek()).set(name, { app, stop });
    return app;
  }

  private stop(name: string): void {
    const open = new Map(this.open.peek());
    open.get(name)?.stop();
    open.delete(name);
    this.open.value = open;
  }

  private forgetLogin(): void {
    const { visit, settings } = this.shared;
    batch(() => {
      this.home.closeDialog();
      this.home.go("terminals");
      this.chosen.value = new Map();
      for (const name of this.open.peek().keys()) this.stop(name);
    });
    for (const name of visit.names())
      if (name.startsWith("review") || name.startsWith(HOSTS_PREFIX)) visit.delete(name);
    // Another host's repository is folded as `HOST/ID`.
    const { folded } = settings.current.peek();
    const own = folded.filter((key) => !key.includes("/"));
    if (own.length < folded.length) settings.change({ folded: own });
  }
}

/** Whether closing a host's app would lose something, or cut short what someone has begun. */
function isInUse(app: App): boolean {
  return (
    hasUnsentWork(app) ||
    app.starting.peek() > 0 ||
    isCheckingClose(app) ||
    app.shared.dialog.peek()?.app === app ||
    app.store.notices.list.peek().length > 0
  );
}
