// The bar over the terminals: tabs and tools on a desktop, one title on a phone.
import {
  ArrowLeft,
  Columns2,
  Eye,
  GitBranch,
  Menu,
  PanelLeft,
  Plus,
  Rows2,
  X,
} from "lucide-preact";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { ShownTab } from "../../model/reconcile";
import { placeName, subtitle, tabTitle, terminalVerdict, visible } from "../../model/wording";
import { useApp } from "../app";
import { closeTab, moveTab, newTerminal, renameTab, terminalCommands } from "../commands";
import { Dot, IconButton, Spinner, Unread } from "../parts/controls";
import { MenuButton } from "../parts/menu";
import { showChanges } from "../worktrees/commands";
import { verdictOf } from "./messages";

const TAB_DRAG = "application/x-berth-tab";
const TITLES = {
  terminals: "Terminals",
  changes: "Changes",
  health: "Health",
  devices: "Devices and sharing",
} as const;

export function TopBar({ sidebar }: { sidebar: boolean }): JSX.Element {
  const app = useApp();
  const { store, settings } = app;
  const [page, narrow, terminal, owner] = [
    app.page.value,
    app.narrow.value,
    store.terminal.value,
    store.owner.value,
  ];
  const terminals = page === "terminals";
  const worktree = terminals || page === "changes" ? store.worktree.value : undefined;
  const place = worktree && placeName(worktree, store.scene.value);
  const changes = worktree?.state === "ready" && owner ? showChanges(app, worktree) : null;
  const under = place ?? (terminals && terminal && subtitle(terminal));
  const alone = app.link.access.value?.terminal !== null;
  const split = (direction: "right" | "down") => (): void =>
    void (terminal && app.attempt("The pane was not split.", app.split(terminal.id, direction)));
  return (
    <header class="top-bar">
      {narrow && (
        <IconButton
          icon={Menu}
          label="Open the sidebar"
          onClick={() => (app.drawer.value = true)}
        />
      )}
      {!narrow && !sidebar && !alone && (
        <IconButton
          icon={PanelLeft}
          label="Show the sidebar"
          shortcut="sidebar"
          onClick={() => settings.change({ sidebar: true })}
        />
      )}
      {!terminals && (
        <IconButton
          icon={ArrowLeft}
          label="Back to the terminals"
          onClick={() => app.go("terminals")}
        />
      )}
      <h1 class={terminals && !narrow ? "unseen" : "heading"}>
        <span class="clip">{terminals && terminal ? visible(terminal.title) : TITLES[page]}</span>
        {under && <small class="clip">{under}</small>}
      </h1>
      {terminals && !narrow && <Tabs />}
      {terminals && app.starting.value > 0 && <Spinner />}
      {terminals && owner && (
        <IconButton
          icon={Plus}
          label="New terminal"
          shortcut="create"
          onClick={() => newTerminal(app)}
        />
      )}
      {!narrow && <span class="grow" />}
      {terminals && changes && !narrow && (
        <button class="place" title="Show changes" onClick={changes.run}>
          <GitBranch />
          <span class="clip">{place}</span>
          {!!worktree?.scan?.changedFiles && (
            <span class="is-modified">±{worktree.scan.changedFiles}</span>
          )}
        </button>
      )}
      {terminals && changes && narrow && (
        <IconButton icon={changes.icon} label={changes.label} onClick={changes.run} />
      )}
      {!store.writable.value && (
        <span class="badge">
          <Eye /> Read-only
        </span>
      )}
      {!sidebar && <Dot verdict={verdictOf(app)} />}
      {terminals && terminal && owner && !narrow && (
        <>
          <IconButton
            icon={Columns2}
            label="Split right"
            shortcut="splitRight"
            onClick={split("right")}
          />
          <IconButton
            icon={Rows2}
            label="Split down"
            shortcut="splitDown"
            onClick={split("down")}
          />
        </>
      )}
      {terminals && terminal && (
        <MenuButton label="Terminal actions" commands={() => terminalCommands(app)} />
      )}
    </header>
  );
}

function Tabs(): JSX.Element {
  const { store } = useApp();
  const list = useRef<HTMLUListElement>(null);
  const active = store.tab.value?.id;
  useLayoutEffect(
    () =>
      void list.current
        ?.querySelector(".active")
        ?.scrollIntoView({ inline: "nearest", block: "nearest" }),
    [active],
  );
  return (
    <nav class="tabs" aria-label="Tabs">
      <ul ref={list} onWheel={(event) => (event.currentTarget.scrollLeft += event.deltaY)}>
        {store.tabs.value.map((tab, index) => (
          <TabItem key={tab.id} tab={tab} index={index} active={tab.id === active} />
        ))}
      </ul>
    </nav>
  );
}

function TabItem({
  tab,
  index,
  active,
}: {
  tab: ShownTab;
  index: number;
  active: boolean;
}): JSX.Element {
  const app = useApp();
  const { store } = app;
  const scene = store.scene.value;
  const title = tabTitle(tab, scene);
  const verdicts = tab.terminals
    .flatMap((id) => scene.terminals.get(id) ?? [])
    .map(terminalVerdict);
  const verdict = verdicts.find(({ tone }) => tone === "bad" || tone === "warn") ?? verdicts[0];
  const writable = store.writable.value;
  const movable = store.owner.value && !tab.improvised;
  const drop = (event: DragEvent): void => {
    const moved = store.tabs.peek().find(({ id }) => id === event.dataTransfer?.getData(TAB_DRAG));
    if (moved && moved.id !== tab.id) moveTab(app, moved, index);
  };
  return (
    <li
      class={active ? "tab active" : "tab"}
      draggable={movable}
      onDragStart={(event) => event.dataTransfer?.setData(TAB_DRAG, tab.id)}
      onDragOver={(event) => event.dataTransfer?.types.includes(TAB_DRAG) && event.preventDefault()}
      onDrop={drop}
      onAuxClick={(event) => event.button === 1 && writable && closeTab(app, tab)}
    >
      <button
        class="tab-name"
        aria-current={active || undefined}
        onClick={() => {
          store.selectTab(tab);
          app.go("terminals");
        }}
        onDblClick={() => writable && renameTab(app, tab)}
      >
        {verdict && <Dot verdict={verdict} />}
        <span class="clip">{title}</span>
        {tab.terminals.some((id) => app.activity.unread.value.has(id)) && <Unread />}
        {tab.terminals.length > 1 && <span class="tally">{tab.terminals.length}</span>}
      </button>
      {writable && (
        <IconButton icon={X} label={`Close ${title}`} onClick={() => closeTab(app, tab)} />
      )}
    </li>
  );
}
