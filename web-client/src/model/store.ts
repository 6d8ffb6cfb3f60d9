// What the page shows and where its focus is. It has no DOM, and never tells the server its state.
import { batch, computed, signal } from "@preact/signals-core";
import type { Terminal, WorkspaceEvent } from "../generated/protocol";
import type { Link } from "../link/link";
import { Closes } from "./closes";
import { Labels } from "./labels";
import { Notices } from "./notices";
import { type Focus, reconcile, refocus, type Scene, type ShownTab, tabsIn } from "./reconcile";
import { apply, EMPTY, known } from "./replica";
import { readObject, type KeyValueStore } from "./key-value-store";
import { asking } from "./status";
import { until } from "./until";

/** Twice the server's own deadline for a start, for the case that its verdict never comes. */
const START_TIMEOUT_MS = 20_000;
/** Tabs whose last focused pane is remembered. */
const RECENT = 256;

/** A shell that was left with `exit` has nothing more to show, and the server takes its pane away. */
function wasLeft({ command, exit }: Terminal): boolean {
  return command.length === 0 && exit?.cause === "exited" && exit.code === 0;
}

export class Store {
  readonly notices = new Notices();
  readonly closes: Closes;
  readonly replica = signal(EMPTY);
  readonly focus = signal<Focus>({ place: null, terminal: null });
  /** Terminals that have been starting for too long. They come back if they do start. */
  private readonly overdue = signal<ReadonlySet<string>>(new Set());
  private readonly startTimers = new Map<string, ReturnType<typeof setTimeout>>();
  /** A terminal to focus as soon as it is listed. */
  private awaited: string | null;
  /** Focused terminals, the latest first. */
  private recent: string[] = [];
  private readonly labels = new Labels();

  readonly scene = computed<Scene>(() => {
    const [closed, overdue] = [this.closes.ids.value, this.overdue.value];
    const scene = reconcile(
      known(this.replica.value),
      (terminal) => closed.has(terminal.id) || overdue.has(terminal.id) || wasLeft(terminal),
    );
    return this.labels.apply(scene);
  });
  readonly loading = computed(() => this.replica.value.loading);
  /** The server has sent a list that it has yet to complete. */
  readonly listing = computed(() => this.loading.value && this.replica.value.epoch !== null);
  /** Every terminal of the server, or null while the page does not know them all. */
  readonly allTerminals = computed(() =>
    this.loading.value || this.link.access.value?.terminal !== null
      ? null
      : this.replica.value.terminals,
  );
  readonly signedIn = computed(() => this.link.access.value !== null);
  readonly asking = computed(() => asking(this.scene.value));
  readonly tabs = computed(() => tabsIn(this.scene.value, this.focus.value.place));
  readonly tab = computed(() => this.scene.value.tabOf.get(this.focus.value.terminal ?? ""));
  readonly terminal = computed(() =>
    this.scene.value.terminals.get(this.focus.value.terminal ?? ""),
  );
  readonly worktree = computed(() => this.scene.value.worktrees.get(this.focus.value.place ?? ""));
  /** May type into the terminals that it sees, and close them. */
  readonly writable = computed(() => this.link.access.value?.readOnly === false);
  /** May do everything. */
  readonly owner = computed(() => this.writable.value && this.link.access.value?.terminal === null);

  constructor(
    readonly link: Link,
    private readonly device: KeyValueStore,
  ) {
    this.closes = new Closes(link, (error) =>
      this.notices.problem("A terminal is slow to close.", error),
    );
    const { terminal } = readObject(device, "focus");
    this.awaited = typeof terminal === "string" ? terminal : null;
    link.onEvent = (event) => this.receive(event);
    link.access.subscribe((access) => {
      if (access) return;
      this.replica.value = EMPTY;
      this.watchStarts(EMPTY.terminals);
    });
    link.onLoginEnd(() => this.notices.clear());
    let before = this.scene.peek();
    this.scene.subscribe((scene) => {
      this.follow(before, scene);
      before = scene;
    });
  }

  /** The focused terminal, or while the list loads, the one that is to have the focus. */
  get wanted(): string | null {
    return (this.loading.peek() ? this.awaited : null) ?? this.focus.peek().terminal;
  }

  /** Focuses a terminal now, or as soon as it is listed. */
  select(id: string): void {
    const tab = this.scene.peek().tabOf.get(id);
    this.awaited = tab ? null : id;
    if (tab) this.moveFocus({ place: tab.worktree, terminal: id });
  }

  /** Resolves once the terminal is listed, or to false if that takes too long. */
  listed(id: string): Promise<boolean> {
    return until(this.replica, ({ terminals }) => terminals.has(id), START_TIMEOUT_MS);
  }

  selectTab(tab: ShownTab): void {
    this.select(this.latestOf(tab.terminals) ?? "");
  }

  selectPlace(place: string | null): void {
    this.awaited = null;
    const terminal = this.latestOf(
      tabsIn(this.scene.peek(), place).flatMap((tab) => tab.terminals),
    );
    this.moveFocus({ place, terminal });
  }

  private latestOf(ids: readonly string[]): string | null {
    return this.recent.find((id) => ids.includes(id)) ?? ids[0] ?? null;
  }

  private moveFocus(focus: Focus): void {
    const { place, terminal } = this.focus.peek();
    if (focus.place === place && focus.terminal === terminal) return;
    this.focus.value = focus;
    if (focus.terminal === null) return;
    this.recent = [focus.terminal, ...this.recent.filter((id) => id !== focus.terminal)].slice(
      0,
      RECENT,
    );
    this.device.set("focus", JSON.stringify(focus));
  }

  private follow(before: Scene, scene: Scene): void {
    if (this.awaited !== null && scene.terminals.has(this.awaited))
      return this.select(this.awaited);
    const focus = refocus(before, scene, this.focus.peek());
    // A page that opens on an empty place would hide terminals that run elsewhere.
    const first =
      before.tabs.length === 0 && focus.place === null && focus.terminal === null && scene.tabs[0];
    this.moveFocus(first ? { place: first.worktree, terminal: first.terminals[0] ?? null } : focus);
  }

  private receive(event: WorkspaceEvent): void {
    const before = this.replica.peek();
    const after = apply(before, event);
    if (after === before) return;
    batch(() => {
      this.replica.value = after;
      this.watchStarts(after.terminals);
    });
  }

  private watchStarts(terminals: ReadonlyMap<string, Terminal>): void {
    for (const [id, timer] of this.startTimers) {
      if (terminals.get(id)?.state === "starting") continue;
      clearTimeout(timer);
      this.startTimers.delete(id);
      if (this.overdue.peek().has(id))
        this.overdue.value = new Set([...this.overdue.peek()].filter((x) => x !== id));
    }
    for (const { id, state, title, cwd } of terminals.values()) {
      if (state !== "starting" || this.startTimers.has(id)) continue;
      const giveUp = (): void => {
        if (this.closes.ids.peek().has(id)) return;
        // Another host that is out of reach may well have started it.
        if (this.link.isRelayed && !this.link.connection)
          return void this.startTimers.set(id, setTimeout(giveUp, START_TIMEOUT_MS));
        this.overdue.value = new Set(this.overdue.peek()).add(id);
        const waited = `“${title}” did not start within ${START_TIMEOUT_MS / 1000} seconds, so its pane was removed.`;
        this.notices.problem(`${waited} The disk that holds ${cwd} may be stalled.`);
      };
      this.startTimers.set(id, setTimeout(giveUp, START_TIMEOUT_MS));
    }
  }
}
