// What the components of one host share: that host, and what the page has open on it.
import { batch, computed, signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type {
  AgentStart,
  Direction,
  OutOfMemory,
  Terminal,
  TerminalCreate,
} from "../generated/protocol";
import { Host } from "../host/host";
import { concat, type Size } from "../link/frame";
import type { Link } from "../link/link";
import { measure, type Rect, WHOLE } from "../model/layout";
import { randomName } from "../model/random";
import { type KeyValueStore, ofHost } from "../model/key-value-store";
import type { Store } from "../model/store";
import { shellWord } from "../model/uploads";
import { visible } from "../model/wording";
import { Zoom } from "../model/zoom";
import { cellsIn } from "../terminal/metrics";
import { wantsWebgl } from "../terminal/renderer";
import { TypeAhead } from "../terminal/type-ahead";
import type { View } from "../terminal/view";
import type { Apps } from "./hosts/apps";
import { DialogSlot, type PageState } from "./page-state";
import { openLink } from "./previews/open";

/** What styles/panes.css puts around a terminal. A wrong guess costs one resize. */
const PANE_CHROME = { width: 10, height: 8, header: 28 };

/** How long a terminal waits in line for memory. */
const QUEUE_TIMEOUT = "10m";

export type Page = "terminals" | "changes" | "health" | "devices" | "rescues";

export class App {
  readonly host: Host;
  readonly shared: PageState;
  /** This host's part of the browser's storage, and of the tab's. */
  readonly device: KeyValueStore;
  readonly visit: KeyValueStore;
  /** Whether the page shows this host beside the sidebar. */
  readonly isShown = computed(() => this.apps.shownName.value === this.name);
  /** What the relay says of this host. The page's own server has none. */
  readonly summary = computed(() => this.apps.list.summaries.value.get(this.name ?? ""));

  readonly page = signal<Page>("terminals");
  readonly dialog = new DialogSlot(this);
  readonly zoomed = new Zoom(() => this.store.tab.value);
  /** Terminals whose question cards were collapsed. Whoever answers by keyboard wants the next one so too. */
  readonly collapsedQuestions = signal<Readonly<Record<string, boolean>>>({});
  /** The terminal whose search box is open. Each new object sends the keyboard to the box. */
  readonly finding = signal<{ id: string } | null>(null);
  /** Terminals that were asked for and have yet to start. */
  readonly starting = signal(0);
  /** Terminals that wait in line for memory. The server gives them up if the page goes. */
  queued = 0;
  /** The composer's text for each terminal: sent to another, a draft could be a command. */
  readonly drafts = signal<Readonly<Record<string, string>>>({});
  /** The unsent message to each agent, and the task for a new one. They outlast their dialogs. */
  readonly messageDrafts = signal<Readonly<Record<string, string>>>({});
  readonly taskDraft = signal("");

  constructor(
    readonly apps: Apps,
    /** The host's name. Null for the page's own server. */
    readonly name: string | null,
    link: Link,
  ) {
    const { settings, lastKey, scheme, touch } = (this.shared = apps.shared);
    this.device = ofHost(this.shared.device, name);
    this.visit = ofHost(this.shared.visit, name);
    this.host = new Host(link, this.device, {
      settings,
      lastKey,
      scheme,
      touch,
      isShown: this.isShown,
      openLink: (url, terminal) => openLink(this, url, terminal),
    });
    link.onLoginEnd(() => {
      this.drafts.value = {};
      this.messageDrafts.value = {};
      this.taskDraft.value = "";
    });
    link.access.subscribe(() => this.mayOpen(this.page.peek()) || (this.page.value = "terminals"));
    this.store.focus.subscribe(({ terminal }) => this.keepFinding(terminal));
  }

  get link(): Link {
    return this.host.link;
  }

  get store(): Store {
    return this.host.store;
  }

  /** The view of the focused terminal. */
  get view(): View | null {
    const id = this.store.focus.value.terminal;
    return id === null ? null : this.host.views.of(id);
  }

  /** Whether this login has any use for a page. */
  mayOpen(page: Page): boolean {
    if (page === "health") return this.link.access.value?.terminal === null;
    if (page === "devices" && this.name !== null) return false;
    return page === "terminals" || this.store.owner.value;
  }

  /** Turns to this host, and to one of its pages. */
  go(page: Page): void {
    batch(() => {
      this.apps.turnTo(this.name);
      this.page.value = this.mayOpen(page) ? page : "terminals";
      this.shared.drawer.value = false;
      this.shared.opening.value = null;
      this.shared.focusRequests.value++;
    });
  }

  show(id: string): void {
    batch(() => {
      this.store.select(id);
      this.go("terminals");
    });
  }

  /** Turns to a terminal, with any question of its in view. */
  showQuestion(id: string): void {
    this.collapsedQuestions.value = { ...this.collapsedQuestions.peek(), [id]: false };
    this.show(id);
  }

  /** Turns to a worktree: to its terminals, or to another page about it. */
  showWorktree(id: string, page: Page = "terminals"): void {
    this.store.selectPlace(id);
    this.go(page);
  }

  /** Opens a terminal's search box, or returns to it. */
  find(id: string): void {
    batch(() => {
      // A terminal that is still opening would take the keyboard in the middle of the search text.
      this.shared.opening.value = null;
      this.finding.value = { id };
    });
  }

  /**
   * When a terminal goes while someone types in its search box, the box moves on with the focus.
   * Otherwise the rest of the text, and its Enter, would go to the neighbour's shell.
   */
  private keepFinding(next: string | null): void {
    const id = this.finding.peek()?.id;
    const hasGone = id !== undefined && !this.store.scene.peek().terminals.has(id);
    if (hasGone && next !== null && document.activeElement?.closest(".find")) this.find(next);
  }

  closeDialog(): void {
    this.dialog.value = null;
  }

  /** A way to ask later whether the dialog that is open now still is. */
  watchDialog(): () => boolean {
    const dialog = this.dialog.peek();
    return () => this.dialog.peek() === dialog;
  }

  /** Runs a call, and turns its failure into a notice that begins with `failure`. */
  attempt(failure: string, work: Promise<unknown>): void {
    work.catch((error: unknown) => this.store.notices.problem(failure, error));
  }

  /** The new terminal takes the focus only if someone is still `waiting` for it. */
  create(params: TerminalCreate = {}, waiting?: () => boolean): Promise<void> {
    const size = this.sizeFor(WHOLE, false);
    return this.start(
      size,
      this.link.callWithRetry("terminal.create", { ...params, ...size, key: randomName("web-") }),
      waiting,
    );
  }

  /** The agent takes the focus only if someone is still `waiting` for it. */
  async startAgent(params: AgentStart, waiting: () => boolean): Promise<Terminal> {
    const size = this.sizeFor(WHOLE, false);
    const call = this.link.callWithRetry("agent.start", { ...params, ...size });
    // The start may wait in line for memory.
    this.queued++;
    await this.start(size, call, waiting).finally(() => this.queued--);
    return call;
  }

  /** Starts a `[run]` script, or turns to the terminal in which it is running. */
  runScript(worktree: string, name: string, waiting = (): boolean => true): Promise<void> {
    const size = this.sizeFor(WHOLE, false);
    const call = this.link.callWithRetry("worktree.run", { worktree, name, ...size });
    return this.start(size, call, waiting);
  }

  /** Nobody waits in front of the page for this, so it takes neither the keys nor the focus. */
  async createWhenThereIsRoom(params: TerminalCreate): Promise<void> {
    const size = this.sizeFor(WHOLE, false);
    const key = randomName("web-");
    this.store.notices.info("The terminal starts once there is room, if this page stays open.");
    this.queued++;
    const { id } = await this.link
      .callWithRetry("terminal.create", { ...params, ...size, key, queue: QUEUE_TIMEOUT })
      .finally(() => this.queued--);
    this.host.views.started(id, size);
    const action = { label: "Show", run: (): void => this.show(id) };
    this.store.notices.show({
      tone: "info",
      text: "The terminal that waited for room has started.",
      action,
    });
  }

  /** A kill that did not itself end the terminal, and that nobody has dismissed in this browser. */
  freshKill({ id, exit, outOfMemory }: Terminal): OutOfMemory | null {
    return outOfMemory &&
      exit?.cause !== "out_of_memory" &&
      !this.host.knownKills.has(id, outOfMemory.at)
      ? outOfMemory
      : null;
  }

  split(id: string, direction: Direction): Promise<void> {
    const tab = this.store.scene.peek().tabOf.get(id);
    const rect = (tab && measure(tab.root).panes.find((pane) => pane.id === id)?.rect) ?? WHOLE;
    const half =
      direction === "right"
        ? { ...rect, width: rect.width / 2 }
        : { ...rect, height: rect.height / 2 };
    const size = this.shared.narrow.peek() ? this.sizeFor(WHOLE, false) : this.sizeFor(half, true);
    this.zoomed.value = false;
    return this.start(
      size,
      this.link.callWithRetry("terminal.split", {
        id,
        direction,
        ...size,
        key: randomName("web-"),
      }),
    );
  }

  /** Sends files to a terminal, one after another, and types the path of each. */
  async upload(id: string, files: readonly File[]): Promise<void> {
    if (!this.store.writable.peek()) return;
    for (const file of files) {
      try {
        const path = await this.host.uploads.send(id, file);
        if (path === null || !this.store.scene.peek().terminals.has(id)) return;
        const word = `${shellWord(path)} `;
        const draft = this.shared.touch.peek() && this.drafts.peek()[id];
        const { input } = this.host.views.of(id);
        // Typed now, the path would come before the text that is being composed.
        if (draft) {
          this.drafts.value = { ...this.drafts.peek(), [id]: draft.replace(/\S$/, "$& ") + word };
          input.attach(shellWord(path));
        }
        // As a paste, which is how coding agents come to take a path for an image.
        else input.paste(word);
      } catch (error) {
        return this.store.notices.problem(`“${visible(file.name)}” was not uploaded.`, error);
      }
    }
  }

  /** Without a dialog to wait in, the keys typed meanwhile are kept for the new terminal. */
  private async start(size: Size, call: Promise<Terminal>, waiting?: () => boolean): Promise<void> {
    const ahead = new TypeAhead();
    if (!waiting) this.shared.opening.value = ahead;
    const wanted = waiting ?? ((): boolean => this.shared.opening.peek() === ahead);
    const stopListening = this.link.onLoginEnd(() => ahead.typed.splice(0));
    this.starting.value++;
    try {
      const { id } = await call;
      const listed = !waiting && (await this.store.listed(id));
      this.host.views.started(id, size);
      if (listed && ahead.typed.length > 0)
        this.host.views.of(id).typeAhead(concat(ahead.typed.splice(0)), size);
      if (wanted()) this.show(id);
    } finally {
      stopListening();
      this.starting.value--;
      if (wanted()) this.shared.focusRequests.value++;
      if (this.shared.opening.peek() === ahead) this.shared.opening.value = null;
      if (ahead.typed.length > 0)
        this.store.notices.problem("What you typed for the new terminal was not sent.");
    }
  }

  private sizeFor(rect: Rect, header: boolean): Size {
    const { fontSize, renderer } = this.shared.settings.current.peek();
    const width = (this.shared.stage?.offsetWidth || innerWidth) * rect.width - PANE_CHROME.width;
    const height =
      (this.shared.stage?.offsetHeight || innerHeight) * rect.height - PANE_CHROME.height;
    return cellsIn(
      { width, height: height - (header ? PANE_CHROME.header : 0) },
      fontSize,
      wantsWebgl(renderer),
    );
  }
}

export const AppContext = createContext<App | null>(null);

export function useApp(): App {
  const app = useContext(AppContext);
  if (!app) throw new Error("a component was rendered outside the app");
  return app;
}
