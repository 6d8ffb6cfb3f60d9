// One terminal on the page: its xterm.js, its stream, and its renderer while it is shown.
import { effect, type ReadonlySignal, signal, untracked } from "@preact/signals-core";
import type { SearchAddon } from "@xterm/addon-search";
import { Terminal } from "@xterm/xterm";
import { sameSize, type Size } from "../link/frame";
import { lastKey } from "../model/last-key";
import { isWebAddress } from "../model/addresses";
import { Lazy } from "../model/lazy";
import { type LastKey, PacedScreen } from "../model/pacing";
import type { Settings } from "../model/settings";
import { Sizing } from "../model/sizing";
import type { Store } from "../model/store";
import { type Look, Stream } from "../model/stream";
import type { Uploads } from "../model/uploads";
import type { Bookmark } from "./bookmark";
import { copy, decodeOsc52, offerCopy } from "./clipboard";
import { predictEcho } from "./echo";
import { emulationOptions, installEmulation } from "./emulation";
import { Input, type Intent } from "./input";
import { cell, cellsIn, FONT_FAMILY, fontFor, GUTTER } from "./metrics";
import { Pan } from "./pan";
import { startWebgl, wantsWebgl, webglAddon } from "./renderer";
import { restoreSnapshot, scrollToRow, skipIdleColourResets } from "./screen";
import { type Scheme, wireTheme, xtermTheme } from "./themes";
import { scrollByTouch } from "./touch";

/** Every resize brings a snapshot, so a drag asks only when it pauses. */
const RESIZE_PAUSE_MS = 80;
/** A program's copy goes straight to the clipboard only this soon after a key or a click. */
const COPY_AFTER_INPUT_MS = 10_000;

/** Enter, Ctrl+C, Ctrl+D and Ctrl+U, each of which leaves a prompt empty. */
const LINE_ENDS = [0x0d, 0x03, 0x04, 0x15];
/** Ctrl+L, which leaves a prompt as it is. */
const REDRAW = 0x0c;

const searchAddon = new Lazy(() => import("@xterm/addon-search"));
const linkFinder = new Lazy(() => import("./links"));
const bookmarks = new Lazy(() => import("./bookmark"));

export interface Surroundings {
  store: Store;
  settings: Settings;
  uploads: Uploads;
  lastKey: LastKey;
  scheme: ReadonlySignal<Scheme>;
  /** Whether the page shows this host, and not another. */
  isShown: ReadonlySignal<boolean>;
  /** Text is composed in a box, so a tap on the terminal raises no keyboard. */
  touch: ReadonlySignal<boolean>;
  /** Follows a link that someone has clicked in a terminal. */
  openLink(url: string, terminal: string): void;
}

export class View {
  readonly term: Terminal;
  readonly stream: Stream;
  readonly input: Input;
  readonly sizing: Sizing;
  readonly pan: Pan;
  readonly shown = signal(false);
  readonly scrolledBack = signal(false);
  /** Whether text was typed here after the last key that ends a line. */
  hasOpenLine = false;
  private readonly host = document.createElement("div");
  private readonly observer = new ResizeObserver(() => this.layOut());
  private readonly stops: (() => void)[];
  private readonly screen: PacedScreen;
  private finder: SearchAddon | null = null;
  private stopWebgl: (() => void) | null = null;
  private resizeTimer: ReturnType<typeof setTimeout> | undefined;
  private restoring = 0;
  /** Where someone was reading, kept until a snapshot brings the history back. */
  private bookmark: Bookmark | null = null;
  /** The pane's whole room, which the terminal shares with the strips under it. */
  private frame: HTMLElement | null = null;
  private inputAt = -Infinity;

  constructor(
    readonly id: string,
    private readonly around: Surroundings,
    ownSize: Size | null,
  ) {
    const { store } = around;
    this.host.className = "terminal-host";
    this.sizing = new Sizing(ownSize);
    this.term = new Terminal({
      ...emulationOptions,
      fontFamily: FONT_FAMILY,
      macOptionClickForcesSelection: true,
      rescaleOverlappingGlyphs: true,
      overviewRuler: { width: GUTTER },
      // What a program prints is no fault of the page, and a binary file would flood the console.
      logLevel: "off",
      linkHandler: {
        activate: (_, url) => this.open(url),
        hover: (_, url) => (this.host.title = url),
        leave: () => (this.host.title = ""),
      },
    });
    this.pan = new Pan(this.host, this.term);
    installEmulation(this.term);
    skipIdleColourResets(this.term.parser);
    const screen = { write: this.term.write.bind(this.term), restore: this.restore.bind(this) };
    this.screen = new PacedScreen(screen, around.lastKey);
    this.stream = new Stream(id, this.screen, (text) => store.notices.problem(text));
    this.input = new Input(this.term, this.stream, (data, intent) => this.send(data, intent));
    this.listen();

    this.stops = [
      effect(() => this.dress()),
      effect(() => {
        const terminal = store.scene.value.terminals.get(id);
        const inputs = {
          // A pane that is hidden keeps its stream until what was typed has arrived.
          shown: !!terminal && (this.shown.value || this.stream.unsent.value > 0),
          connection: store.link.connection,
          incarnation: terminal && terminal.state !== "starting" ? terminal.incarnation : null,
          writable: store.writable.value,
        };
        untracked(() => this.stream.adapt(inputs));
      }),
      this.stream.state.subscribe(() => {
        this.layOut();
        this.bookmarker();
      }),
      predictEcho(this.term, this.stream, store.link, around.settings),
      store.link.onLoginEnd(() => this.stream.discardInput()),
    ];
  }

  /** Null until its code has come. */
  get search(): SearchAddon | null {
    const module = searchAddon.value;
    if (module && !this.finder) this.term.loadAddon((this.finder = new module.SearchAddon()));
    return this.finder;
  }

  /** `parent` is the part of `frame` that no strip takes. */
  show(parent: HTMLElement, frame: HTMLElement): void {
    this.frame = frame;
    parent.append(this.host);
    if (!this.term.element) this.term.open(this.host);
    this.observer.observe(parent);
    this.observer.observe(frame);
    this.shown.value = true;
  }

  /** Releases the stream and the renderer. The text stays, so a return needs only what was missed. */
  park(): void {
    this.input.finishComposing();
    this.observer.disconnect();
    this.shown.value = false;
    this.host.remove();
    this.frame = null;
    this.pan.away.value = false;
  }

  dispose(): void {
    this.park();
    for (const stop of this.stops) stop();
    this.stream.adapt({ shown: false, connection: null, incarnation: null, writable: false });
    clearTimeout(this.resizeTimer);
    this.screen.flush();
    if (this.around.lastKey.screen === this.screen) this.around.lastKey.screen = null;
    // Writes that are still queued would otherwise run against a disposed terminal.
    this.term.write("", () => setTimeout(() => this.term.dispose()));
  }

  /** Gives the terminal the size of this pane. */
  claim(): void {
    const look = this.look(this.sizing.take());
    if (look) this.stream.claim(look);
    this.layOut();
  }

  /** Leaves the history, and pans to the start of the latest rows. */
  showLatest(): void {
    this.bookmark = null;
    scrollToRow(this.term, this.term.buffer.active.baseY);
    this.host.scrollLeft = 0;
    this.pan.resume();
  }

  /** Pans to the start of the selection, which a search has put in the viewport. */
  revealSelection(): void {
    const start = this.term.getSelectionPosition()?.start;
    if (start) this.pan.reveal(start.x, start.y - this.term.buffer.active.viewportY);
  }

  /** Sends what was typed before the terminal, which was given `size`, had opened. */
  typeAhead(data: Uint8Array, size: Size): void {
    const look = this.look(this.sizing.room.peek() ?? size);
    if (look) this.stream.type(data, look);
  }

  /** The history and the screen as text, with wrapped lines joined. */
  text(): string {
    const buffer = this.term.buffer.active;
    let text = "";
    for (let y = 0; y < buffer.length; y++) {
      const goesOn = buffer.getLine(y + 1)?.isWrapped ?? false;
      text += (buffer.getLine(y)?.translateToString(!goesOn) ?? "") + (goesOn ? "" : "\n");
    }
    return text.trimEnd();
  }

  private listen(): void {
    const { term } = this;
    const { store, settings } = this.around;
    // A mouse hovers before it clicks, but a tap leaves no time for a fetch.
    if (this.around.touch.peek()) void linkFinder.load();
    term.registerLinkProvider({
      provideLinks: async (row, answer) => {
        if (!linkFinder.hasCome && this.isCutOff) return answer([]);
        if (!linkFinder.value) await linkFinder.load();
        const found = linkFinder.value?.findLinks(term.buffer.active, term.cols, row - 1) ?? [];
        answer(found.map((link) => ({ ...link, activate: () => this.open(link.text) })));
      },
    });
    term.parser.registerOscHandler(52, (payload) => {
      const text = decodeOsc52(payload);
      const asked =
        settings.current.peek().programsCopy &&
        performance.now() - this.inputAt < COPY_AFTER_INPUT_MS;
      if (text) void (asked ? copy : offerCopy)(text, store.notices);
      return true;
    });
    term.onScroll(() => {
      if (this.restoring > 0) return;
      this.scrolledBack.value = term.buffer.active.viewportY < term.buffer.active.baseY;
      this.bookmarker();
    });
    term.onSelectionChange(() => {
      if (this.restoring === 0) this.bookmark = null;
      this.bookmarker();
    });
    term.buffer.onBufferChange(() => (this.hasOpenLine = false));
    // Only once it has drawn a new size or font does the terminal have its height.
    term.onRender(() => this.restoring === 0 && this.pan.follow());
    scrollByTouch(this.host, term, (turn) => this.input.pointing(turn));
  }

  private open(url: string): void {
    if (isWebAddress(url) && !this.term.hasSelection()) this.around.openLink(url, this.id);
  }

  /** Runs again whenever a preference changes, and when the pane is shown or parked. */
  private dress(): void {
    const { settings, scheme, touch, store } = this.around;
    const { renderer, screenReader } = settings.current.value;
    const { options, textarea } = this.term;
    const webgl = this.shown.value && wantsWebgl(renderer) && !!webglAddon.value;
    const theme = xtermTheme(scheme.value);
    // Setting a theme drops the colours that the program chose.
    if (options.theme?.background !== theme.background) options.theme = theme;
    options.minimumContrastRatio = scheme.value === "light" ? 4.5 : 1;
    options.screenReaderMode = screenReader;
    options.disableStdin = !store.writable.value;
    textarea?.setAttribute("inputmode", touch.value ? "none" : "text");
    untracked(() => {
      if (webgl) this.stopWebgl ??= startWebgl(this.term, () => this.dropWebgl());
      else this.dropWebgl();
      this.layOut();
    });
  }

  private dropWebgl(): void {
    this.stopWebgl?.();
    this.stopWebgl = null;
    this.layOut();
  }

  private layOut(): void {
    const { host, frame, term, sizing } = this;
    clearTimeout(this.resizeTimer);
    const inSight = { width: host.offsetWidth, height: host.offsetHeight };
    if (!frame || !this.shown.peek() || inSight.width === 0 || inSight.height === 0) return;
    // A strip comes and goes without resizing the program.
    const strips = frame.offsetHeight - (host.parentElement?.offsetHeight ?? 0);
    const whole = { ...inSight, height: inSight.height + strips };
    const preferred = this.around.settings.current.peek().fontSize;
    const webgl = this.stopWebgl !== null;
    sizing.room.value = cellsIn(whole, preferred, webgl);

    const actual = sizing.actual.peek();
    const foreign = sizing.foreign.peek();
    const keepsSize = foreign || this.stream.state.peek().name === "ended";
    const fontSize =
      actual && keepsSize
        ? fontFor(actual, foreign ? inSight : whole, preferred, webgl)
        : preferred;
    if (fontSize !== term.options.fontSize) {
      const { viewportY } = term.buffer.active;
      term.options.fontSize = fontSize;
      scrollToRow(term, viewportY);
    }
    const fits = cellsIn(inSight, fontSize, webgl);
    const overflows = !!actual && (actual.rows > fits.rows || actual.cols > fits.cols);
    host.classList.toggle("overflows", overflows);
    host.classList.toggle("keeps-size", keepsSize);
    this.pan.fit(overflows ? cell(fontSize, webgl) : null);
    this.followPane();
  }

  private followPane(): void {
    clearTimeout(this.resizeTimer);
    if (this.stream.state.peek().name !== "live" || !this.sizing.due()) return;
    this.resizeTimer = setTimeout(() => {
      const look = this.sizing.due() && this.look(this.sizing.take());
      if (look) this.stream.claim(look);
    }, RESIZE_PAUSE_MS);
  }

  /** No code is fetched then, since a fetch that fails is not tried again until a reload. */
  private get isCutOff(): boolean {
    return ["waiting", "parked"].includes(this.stream.state.peek().name);
  }

  /** Null while there is no place or selection to keep. The first of either fetches the code. */
  private bookmarker(): typeof bookmarks.value {
    if (this.isCutOff) return null;
    const { viewportY, baseY } = this.term.buffer.active;
    return viewportY < baseY || this.term.hasSelection() ? untracked(() => bookmarks.value) : null;
  }

  private returnToBookmark(): void {
    const { term, bookmark } = this;
    const code = bookmark && bookmarks.value;
    if (!code) return;
    scrollToRow(term, code.findPlace(term, bookmark) ?? term.buffer.active.baseY);
    code.selectAgain(term, bookmark);
    // A snapshot of the screen alone comes before a long history, and all through a flood.
    if (term.buffer.active.baseY > 0) this.bookmark = null;
  }

  private restore(size: Size, data: Uint8Array, done: () => void): void {
    const { term } = this;
    this.restoring++;
    // After the output that is still queued.
    term.write("", () => {
      if (!this.bookmark || term.buffer.active.baseY > 0)
        this.bookmark = this.bookmarker()?.takeBookmark(term) ?? null;
    });
    const { actual, foreign } = this.sizing;
    const [resized, wasForeign] = [!sameSize(size, actual.peek()), foreign.peek()];
    if (this.around.store.writable.peek()) this.sizing.observe(size);
    else if (resized) actual.value = size;
    restoreSnapshot(term, size, data, () => {
      // Measuring forces a layout, which the snapshots of a flood must not.
      if (resized || foreign.peek() !== wasForeign) this.layOut();
      else this.followPane();
      this.returnToBookmark();
      this.restoring--;
      this.scrolledBack.value = term.buffer.active.viewportY < term.buffer.active.baseY;
      done();
    });
  }

  private send(data: Uint8Array, intent: Intent): void {
    const leads = this.sizing.leads.peek();
    const live = this.stream.state.peek().name === "live";
    if (intent === "ambient" && (!leads || !live || this.restoring > 0)) return;
    if (intent !== "ambient") {
      this.inputAt = performance.now();
      this.bookmark = null;
    }
    if (intent === "typed") {
      this.screen.typed();
      if (this.pan.away.peek()) this.showLatest();
      const last = lastKey(data) ?? 0;
      if (last !== REDRAW) this.hasOpenLine = !LINE_ENDS.includes(last);
    }
    const look = this.look(
      leads || intent === "typed" ? this.sizing.take() : this.sizing.actual.peek(),
    );
    if (look) this.stream.type(data, look);
  }

  private look(size: Size | null): Look | null {
    return size && { ...size, theme: wireTheme(this.around.scheme.peek()) };
  }
}
