// The whole page: the login form, or the sidebar beside the terminals, with dialogs and notices on top.
import { untracked, useSignalEffect } from "@preact/signals";
import { Fragment, type JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { poll } from "../../model/poll";
import { visible } from "../../model/wording";
import type { TypeAhead } from "../../terminal/type-ahead";
import { type App, useApp } from "../app";
import { allCommands, newTerminal, openPalette } from "../commands";
import { wantsPush } from "../notifications";
import { onDemand } from "../on-demand";
import { HealthPage } from "../pages/health";
import { Login } from "../pages/login";
import { Stage } from "../panes/stage";
import { Loading } from "../parts/loading";
import { followOffers } from "../previews/open";
import { shortcutOf } from "../shortcuts";
import { Composer } from "./composer";
import { Banner, NoticeList } from "./messages";
import { Sidebar } from "./sidebar";
import { TopBar } from "./top-bar";

/** The sidebar's figures need no more; the health page asks more often. */
const STATS_INTERVAL_MS = 5000;
/** Workers report their output once a second, so asking more often tells little. */
const ACTIVITY_INTERVAL_MS = 2000;

export function Root(): JSX.Element {
  const app = useApp();
  const scheme = app.scheme.value;
  useLayoutEffect(() => {
    document.documentElement.dataset.scheme = scheme;
    const chrome = getComputedStyle(document.documentElement).getPropertyValue("--chrome");
    document.querySelector("meta[name=theme-color]")?.setAttribute("content", chrome);
  }, [scheme]);
  useSignalEffect(() => {
    const title = app.store.terminal.value?.title;
    const { length } = app.store.asking.value;
    const name = title ? `${visible(title)} · Berth` : "Berth";
    document.title = length > 0 ? `(${length}) ${name}` : name;
  });
  useEffect(followKeyboard, []);
  return app.link.access.value ? <Workbench /> : <Login />;
}

function Workbench(): JSX.Element {
  const app = useApp();
  const [page, narrow, opening] = [app.page.value, app.narrow.value, app.opening.value];
  const sidebar = narrow
    ? app.drawer.value
    : app.settings.current.value.sidebar && app.link.access.value?.terminal === null;
  const watching = (): boolean => app.link.connection !== null && app.inSight.value;
  const worktree = app.store.worktree.value;
  useEffect(() => void (page === "changes" && !worktree && app.go("terminals")), [page, worktree]);
  useLayoutEffect(() => listenForShortcuts(app), []);
  useSignalEffect(() => {
    // A change of status asks at once, since the figures say what is wrong.
    void app.link.status.value;
    return watching() ? poll(() => app.host.health.ask(), STATS_INTERVAL_MS) : undefined;
  });
  useSignalEffect(() =>
    watching() ? poll(() => app.host.activity.ask(), ACTIVITY_INTERVAL_MS) : undefined,
  );
  useSignalEffect(() =>
    watching() ? poll(() => app.host.health.askUsage(), STATS_INTERVAL_MS) : undefined,
  );
  useSignalEffect(() =>
    app.link.connection && app.store.owner.value ? followOffers(app) : undefined,
  );
  const { connection } = app.link;
  useEffect(() => {
    if (!connection || !wantsPush(app)) return;
    onDemand
      .load()
      .then(() => onDemand.value?.renewPush(app))
      .catch(() => {});
  }, [connection]);
  useSignalEffect(() => {
    const { store, link } = app;
    if (store.loading.value || !link.credentials.takeIsNew()) return;
    const { terminals, repos } = store.scene.peek();
    // Whoever follows a login link to an empty server has come for a shell.
    if (store.owner.peek() && terminals.size + repos.size === 0) untracked(() => newTerminal(app));
  });
  useEffect(() => () => app.closeDialog(), []);
  return (
    <div class={narrow ? "workbench narrow" : "workbench"}>
      {sidebar && <Sidebar />}
      {sidebar && narrow && <div class="scrim" onClick={() => (app.drawer.value = false)} />}
      <main inert={sidebar && narrow}>
        <TopBar sidebar={sidebar} />
        <div class="content" ref={(element) => void (app.stage = element)}>
          {page === "terminals" && <Stage />}
          {page === "health" && <HealthPage />}
          {page !== "terminals" && page !== "health" && <OnDemandPage page={page} />}
          <Banner />
          <NoticeList />
        </div>
        {page === "terminals" && app.touch.value && app.store.writable.value && (
          // If its terminal goes, the box loses the keyboard: the rest of a line is not for the next.
          <Composer key={app.store.focus.value.terminal} />
        )}
      </main>
      {opening && !app.dialog.value && !app.touch.value && (
        <EarlyKeys key={opening} ahead={opening} />
      )}
      <OpenDialog />
    </div>
  );
}

function OnDemandPage({ page }: { page: "changes" | "devices" | "rescues" }): JSX.Element | null {
  const worktree = useApp().store.worktree.value;
  const pages = onDemand.value;
  if (!pages) return <Loading what={`the ${page}`} />;
  if (page === "devices") return <pages.Devices />;
  if (page === "rescues") return <pages.Rescues />;
  return worktree ? <pages.Changes key={worktree.id} worktree={worktree} /> : null;
}

function EarlyKeys({ ahead }: { ahead: TypeAhead }): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => (host.current ? ahead.listenIn(host.current) : undefined), []);
  return <div class="unseen" ref={host} />;
}

function OpenDialog(): JSX.Element {
  const dialog = useApp().dialog.value;
  // A dialog that follows another of its kind must not inherit its state.
  const key = useMemo(() => ({}), [dialog]);
  return <Fragment key={key}>{dialog}</Fragment>;
}

function listenForShortcuts(app: App): () => void {
  const stop = new AbortController();
  const onKeyDown = (event: KeyboardEvent): void => {
    const shortcut = shortcutOf(event);
    if (!shortcut || app.dialog.peek()) return;
    event.preventDefault();
    event.stopPropagation();
    // A key that is held down must not close one terminal after another.
    if (event.repeat && !/^(next|previous)/.test(shortcut)) return;
    // It is meant for the terminal that is opening, and would close the one before.
    if (shortcut === "close" && app.opening.peek()) return;
    if (shortcut === "palette") openPalette(app);
    else
      allCommands(app)
        .find((command) => command.shortcut === shortcut)
        ?.run();
  };
  addEventListener("keydown", onKeyDown, { capture: true, signal: stop.signal });
  // A file that misses a pane would otherwise replace the page.
  for (const name of ["dragover", "drop"] as const) {
    const refuse = (event: DragEvent): void =>
      void (event.dataTransfer?.types.includes("Files") && event.preventDefault());
    addEventListener(name, refuse, { signal: stop.signal });
  }
  return () => stop.abort();
}

/** Safari lays its keyboard over the page instead of making the page shorter. */
function followKeyboard(): void {
  const viewport = window.visualViewport;
  viewport?.addEventListener("resize", () => {
    const covered =
      viewport.scale === 1 && viewport.height < document.documentElement.clientHeight - 1;
    document.documentElement.style.setProperty(
      "--height",
      covered ? `${viewport.height}px` : "100%",
    );
    if (covered) scrollTo(0, 0);
  });
}
