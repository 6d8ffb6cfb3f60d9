// The whole page: the login form, or the sidebar beside the terminals, with dialogs and notices on top.
import { untracked, useSignalEffect } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { isFirstRelease } from "../../model/host-status";
import { visible } from "../../model/wording";
import type { TypeAhead } from "../../terminal/type-ahead";
import { AppContext, useApp } from "../app";
import { allCommands, newTerminal, openPalette } from "../commands";
import type { Apps } from "../hosts/apps";
import { wantsPush } from "../notifications";
import { onDemand } from "../on-demand";
import { HealthPage } from "../pages/health";
import { Login } from "../pages/login";
import { Stage } from "../panes/stage";
import { Loading } from "../parts/loading";
import { shortcutOf } from "../shortcuts";
import { Composer } from "./composer";
import { Banner, NoticeList } from "./messages";
import { hasSidebar, Polls } from "./polls";
import { Sidebar } from "./sidebar";
import { TopBar } from "./top-bar";

export function Root({ apps }: { apps: Apps }): JSX.Element {
  const scheme = apps.shared.scheme.value;
  useLayoutEffect(() => {
    document.documentElement.dataset.scheme = scheme;
    const chrome = getComputedStyle(document.documentElement).getPropertyValue("--chrome");
    document.querySelector("meta[name=theme-color]")?.setAttribute("content", chrome);
  }, [scheme]);
  useSignalEffect(() => {
    const app = apps.shown.value;
    const parts = [app.store.terminal.value?.title, apps.areSeveral.value && apps.label(app.name)];
    const { length } = apps.asking.value;
    const name = visible([...parts.filter(Boolean), "Berth"].join(" · "));
    document.title = length > 0 ? `(${length}) ${name}` : name;
  });
  useSignalEffect(() =>
    apps.list.isEmpty.value ? undefined : onDemand.value?.alertOfAllHosts(apps),
  );
  useEffect(followKeyboard, []);
  return (
    <AppContext.Provider value={apps.shown.value}>
      {apps.homeLink.access.value ? <Workbench /> : <Login />}
    </AppContext.Provider>
  );
}

function Workbench(): JSX.Element {
  const app = useApp();
  const [page, narrow, opening] = [
    app.page.value,
    app.shared.narrow.value,
    app.shared.opening.value,
  ];
  const { apps } = app;
  const { home, homeLink } = apps;
  const sidebar = hasSidebar(app);
  const worktree = app.store.worktree.value;
  useEffect(
    () => void (page === "changes" && !worktree && app.go("terminals")),
    [app, page, worktree],
  );
  useLayoutEffect(() => listenForShortcuts(apps), []);
  const { connection } = homeLink;
  useEffect(() => {
    if (!connection || !wantsPush(home)) return;
    onDemand
      .load()
      .then(() => onDemand.value?.renewPush(home))
      .catch(() => {});
  }, [connection]);
  useSignalEffect(() => {
    const { store } = home;
    // A server that only relays to others is not empty, so this waits for the list of hosts.
    if (store.loading.value || (store.owner.value && !apps.list.isKnown.value)) return;
    if (!homeLink.credentials.takeIsNew()) return;
    const { terminals, repos } = store.scene.peek();
    // Whoever follows a login link to an empty server has come for a shell.
    const isEmpty = terminals.size + repos.size === 0 && apps.list.isEmpty.peek();
    if (store.owner.peek() && isEmpty) untracked(() => newTerminal(home));
  });
  useEffect(() => () => app.closeDialog(), []);
  return (
    <div class={narrow ? "workbench narrow" : "workbench"}>
      {sidebar && <Sidebar />}
      {sidebar && narrow && <div class="scrim" onClick={() => (app.shared.drawer.value = false)} />}
      {/* With the key, nothing that a component holds of one host is left for the next. */}
      <main key={app} inert={sidebar && narrow}>
        <TopBar sidebar={sidebar} />
        <div class="content" ref={(element) => void (element && (app.shared.stage = element))}>
          {page === "terminals" && <Stage />}
          {page === "health" && <HealthPage />}
          {page !== "terminals" && page !== "health" && <OnDemandPage page={page} />}
          <Banner />
          <NoticeList />
        </div>
        {page === "terminals" && app.shared.touch.value && app.store.writable.value && (
          // If its terminal goes, the box loses the keyboard: the rest of a line is not for the next.
          <Composer key={app.store.focus.value.terminal} />
        )}
      </main>
      {opening && !app.dialog.value && !app.shared.touch.value && (
        <EarlyKeys key={opening} ahead={opening} />
      )}
      <OpenDialog />
      {apps.all.value.map((each) => (
        <Polls key={each} app={each} />
      ))}
    </div>
  );
}

function OnDemandPage({ page }: { page: "changes" | "devices" | "rescues" }): JSX.Element | null {
  const { store, summary } = useApp();
  const worktree = store.worktree.value;
  const pages = onDemand.value;
  if (!pages) return <Loading what={`the ${page}`} />;
  if (isFirstRelease(summary.value)) return <pages.EarlierRelease page={page} />;
  if (page === "devices") return <pages.Devices />;
  if (page === "rescues") return <pages.Rescues />;
  return worktree ? <pages.Changes key={worktree.id} worktree={worktree} /> : null;
}

function EarlyKeys({ ahead }: { ahead: TypeAhead }): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => (host.current ? ahead.listenIn(host.current) : undefined), []);
  return <div class="unseen" ref={host} />;
}

function OpenDialog(): JSX.Element | null {
  const dialog = useApp().shared.dialog.value;
  // A dialog that follows another of its kind must not inherit its state.
  const key = useMemo(() => ({}), [dialog?.content]);
  return (
    dialog && (
      <AppContext.Provider key={key} value={dialog.app}>
        {dialog.content}
      </AppContext.Provider>
    )
  );
}

function listenForShortcuts(apps: Apps): () => void {
  const stop = new AbortController();
  const onKeyDown = (event: KeyboardEvent): void => {
    const app = apps.shown.peek();
    const shortcut = shortcutOf(event);
    if (!shortcut || app.dialog.peek()) return;
    event.preventDefault();
    event.stopPropagation();
    // A key that is held down must not close one terminal after another.
    if (event.repeat && !/^(next|previous)/.test(shortcut)) return;
    // It is meant for the terminal that is opening, and would close the one before.
    if (shortcut === "close" && app.shared.opening.peek()) return;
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
