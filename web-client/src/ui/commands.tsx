// Everything that the palette, the menus and the shortcuts can do at this moment.
import * as icons from "lucide-preact";
import type { Direction, TabResize } from "../generated/protocol";
import { describe, hasCode } from "../link/error";
import { isAsleep } from "../model/agents";
import { canSplit, growth } from "../model/layout";
import type { ShownTab } from "../model/reconcile";
import { count, visible } from "../model/wording";
import { copy } from "../terminal/clipboard";
import { agentCommands, newAgent, resumeAll } from "./agents/commands";
import type { App } from "./app";
import { closeEnded, closeTab, closeTerminal } from "./dialogs/close";
import { Rename, RunCommand, TerminalText } from "./dialogs/forms";
import { Palette } from "./dialogs/palette";
import { Preferences } from "./dialogs/preferences";
import { showNextAsking } from "./hosts/asking";
import { canLockKeyboard, toggleFullScreen } from "./leaving";
import { notificationsAreOn, turnOnNotifications } from "./notifications";
import { openOnDemand } from "./on-demand";
import { finishSignIn, showPreviews } from "./previews/open";
import type { Shortcut } from "./shortcuts";
import { addRepo, newWorktree, worktreeCommands } from "./worktrees/commands";

export interface Command {
  label: string;
  icon: icons.LucideIcon;
  shortcut?: Shortcut;
  danger?: boolean;
  run(): void;
}

/** Commands that do not apply are `false`, so that no control is shown that would not work. */
export function available(...commands: (Command | false | null | undefined)[]): Command[] {
  return commands.filter((command) => !!command);
}

export function newTerminal(app: App, place = app.store.focus.peek().place): void {
  const [params, failure] = [{ worktree: place ?? undefined }, "The terminal did not start."];
  const wait = {
    label: "Wait for room",
    run: (): void => app.attempt(failure, app.createWhenThereIsRoom(params)),
  };
  app.create(params).catch((error: unknown) =>
    app.store.notices.show({
      tone: "problem",
      text: `${failure} ${describe(error)}`,
      action: hasCode(error, "insufficient_memory") ? wait : undefined,
    }),
  );
}

export function renameTab(app: App, tab: ShownTab): void {
  const alone = sharingName(app, tab);
  if (alone) return renameTerminal(app, alone, tab);
  const save = (title: string): Promise<unknown> =>
    app.link.callWithRetry("tab.rename", { id: tab.id, title });
  app.dialog.value = <Rename what="tab" name={tab.title ?? ""} save={save} />;
}

/** A tab's only terminal, unless the tab has another name than that. */
function sharingName(app: App, { terminals: [id = "", second], title }: ShownTab): string | null {
  const own = app.store.replica.peek().terminals.get(id)?.title;
  return !second && (title === null || title === own) ? id : null;
}

/** A tab that is `asked` for gets the name too, so that it outlasts the terminal. */
function renameTerminal(app: App, id: string, asked?: ShownTab): void {
  const home = app.store.scene.peek().tabOf.get(id);
  const tab = asked ?? (home?.title && sharingName(app, home) ? home : null);
  const save = async (title: string): Promise<void> => {
    await app.link.callWithRetry("terminal.rename", { id, title });
    if (tab && !tab.improvised && app.store.owner.peek())
      await app.link.callWithRetry("tab.rename", { id: tab.id, title });
  };
  const name = app.store.scene.peek().terminals.get(id)?.title ?? "";
  app.dialog.value = <Rename what="terminal" name={name} save={save} />;
}

export function moveTab(app: App, tab: ShownTab, index: number): void {
  app.attempt("The tab was not moved.", app.link.callWithRetry("tab.move", { id: tab.id, index }));
}

export function restart(app: App, id: string): void {
  const incarnation = app.store.scene.peek().terminals.get(id)?.incarnation;
  // Now, and not with the reply, by when the keys may be meant for something else.
  app.show(id);
  app.attempt(
    "The terminal did not restart.",
    app.link.callWithRetry("terminal.restart", { id, incarnation }),
  );
}

export function chooseFiles(app: App, id: string): void {
  const picker = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  picker.addEventListener("change", () => void app.upload(id, [...(picker.files ?? [])]));
  picker.click();
}

/** Commands about the focused terminal. */
export function terminalCommands(app: App): Command[] {
  const { store, view } = app;
  const [terminal, tab] = [store.terminal.value, store.tab.value];
  if (!terminal || !tab || !view || app.page.value !== "terminals") return [];
  const { id } = terminal;
  const [owner, writable, running] = [
    store.owner.value,
    store.writable.value,
    terminal.state === "running",
  ];
  const parent = store.scene.value.terminals.get(terminal.agent?.parent ?? "");
  const split = (direction: Direction) => (): void => {
    const stage = app.shared.narrow.peek() ? null : app.shared.stage?.getBoundingClientRect();
    if (stage && !canSplit(tab.root, id, direction, stage))
      store.notices.problem("The panes are too small to split. Close one, or open a new tab.");
    else app.attempt("The pane was not split.", app.split(id, direction));
  };
  return available(
    ...agentCommands(app, terminal),
    owner && {
      label: "Split right",
      icon: icons.Columns2,
      shortcut: "splitRight",
      run: split("right"),
    },
    owner && { label: "Split down", icon: icons.Rows2, shortcut: "splitDown", run: split("down") },
    tab.terminals.length > 1 &&
      !app.shared.narrow.value && {
        label: app.zoomed.value ? "Show all panes" : "Zoom pane",
        icon: app.zoomed.value ? icons.Minimize2 : icons.Maximize2,
        shortcut: "zoom",
        run: () => (app.zoomed.value = !app.zoomed.value),
      },
    { label: "Find", icon: icons.Search, shortcut: "find", run: () => app.find(id) },
    view.term.hasSelection() && {
      label: "Copy selection",
      icon: icons.Copy,
      shortcut: "copy",
      run: () => void copy(view.term.getSelection(), store.notices),
    },
    {
      label: "Show as text",
      icon: icons.TextSelect,
      run: () => (app.dialog.value = <TerminalText text={view.text()} />),
    },
    writable &&
      running &&
      view.sizing.foreign.value && {
        label: "Fit to this screen",
        icon: icons.Scaling,
        run: () => view.claim(),
      },
    writable &&
      running && {
        label: "Upload a file…",
        icon: icons.Paperclip,
        run: () => chooseFiles(app, id),
      },
    owner &&
      !!app.host.health.usage.value.get(id)?.ports.length && {
        label: "Finish a sign-in…",
        icon: icons.Link2,
        run: () => finishSignIn(app, id),
      },
    // A link holds a limited token, and those reach no other host.
    owner &&
      app.name === null && {
        label: "Share read-only…",
        icon: icons.Share2,
        run: () => openOnDemand(app, ({ Share }) => <Share terminal={terminal} />),
      },
    writable && {
      label: "Rename terminal…",
      icon: icons.Pencil,
      run: () => renameTerminal(app, id),
    },
    writable &&
      terminal.state === "ended" && {
        label: "Restart",
        icon: icons.RotateCw,
        run: () => restart(app, id),
      },
    parent && {
      label: `Go to ${visible(parent.title)}, which started it`,
      icon: icons.CornerLeftUp,
      run: () => app.show(parent.id),
    },
    owner &&
      terminal.agent && {
        label: "Release agent…",
        icon: icons.PackageOpen,
        danger: true,
        run: () => openOnDemand(app, ({ Release }) => <Release terminal={terminal} />),
      },
    writable && {
      label: "Close terminal",
      icon: icons.X,
      shortcut: "close",
      danger: true,
      run: () => closeTerminal(app, id),
    },
  );
}

function tabCommands(app: App): Command[] {
  const { store } = app;
  const [tab, tabs, terminal] = [store.tab.value, store.tabs.value, store.terminal.value];
  if (!tab || !terminal) return [];
  const at = tabs.indexOf(tab);
  const movable = store.owner.value && !tab.improvised;
  const toTab = (by: number) => (): void => {
    store.selectTab(tabs.at((at + by) % tabs.length) ?? tab);
    app.go("terminals");
  };
  const toPane = (by: number) => (): void =>
    app.show(
      tab.terminals.at((tab.terminals.indexOf(terminal.id) + by) % tab.terminals.length) ??
        terminal.id,
    );
  const split = tab.terminals.length > 1;
  const grow = (label: string, icon: icons.LucideIcon, direction: Direction): Command | null => {
    const change =
      movable && !app.shared.narrow.value ? growth(tab.root, terminal.id, direction) : null;
    const resize = (params: TabResize): void =>
      app.attempt("The pane was not resized.", app.link.call("tab.resize", params));
    return change && { label, icon, run: () => resize({ id: tab.id, ...change }) };
  };
  return available(
    grow("Widen pane", icons.MoveHorizontal, "right"),
    grow("Heighten pane", icons.MoveVertical, "down"),
    tabs.length > 1 && {
      label: "Next tab",
      icon: icons.ArrowRight,
      shortcut: "nextTab",
      run: toTab(1),
    },
    tabs.length > 1 && {
      label: "Previous tab",
      icon: icons.ArrowLeft,
      shortcut: "previousTab",
      run: toTab(-1),
    },
    split && { label: "Next pane", icon: icons.ArrowRight, shortcut: "nextPane", run: toPane(1) },
    split && {
      label: "Previous pane",
      icon: icons.ArrowLeft,
      shortcut: "previousPane",
      run: toPane(-1),
    },
    movable &&
      at > 0 && {
        label: "Move tab left",
        icon: icons.ArrowLeftToLine,
        run: () => moveTab(app, tab, at - 1),
      },
    movable &&
      at < tabs.length - 1 && {
        label: "Move tab right",
        icon: icons.ArrowRightToLine,
        run: () => moveTab(app, tab, at + 1),
      },
    movable && {
      label: "Rename tab…",
      icon: icons.Pencil,
      run: () => renameTab(app, tab),
    },
    store.owner.value &&
      split && { label: "Close tab…", icon: icons.X, danger: true, run: () => closeTab(app, tab) },
  );
}

function pageCommands(app: App): Command[] {
  const { store } = app;
  const { settings } = app.shared;
  const { fontSize, sidebar } = settings.current.value;
  const notifying = notificationsAreOn(app);
  const other = app.shared.scheme.value === "dark" ? "light" : "dark";
  const ended = [...store.scene.value.terminals.values()]
    .filter((terminal) => terminal.state === "ended" && !isAsleep(terminal))
    .map(({ id }) => id);
  const toList = (): void => {
    if (app.shared.narrow.value) app.shared.drawer.value = true;
    else settings.change({ sidebar: true });
    requestAnimationFrame(() => {
      const find = (selector: string): HTMLElement | null =>
        document.querySelector(`.sidebar ${selector}`);
      (find("[aria-current]") ?? find("button"))?.focus();
    });
  };
  return available(
    store.owner.value &&
      ended.length > 0 && {
        label: `Close ${count(ended.length, "ended terminal")}`,
        icon: icons.ListX,
        run: () => closeEnded(app, ended),
      },
    app.apps.asking.value.length > 0 && {
      label: "Next terminal that needs input",
      icon: icons.BellRing,
      shortcut: "asking",
      run: () => showNextAsking(app.apps),
    },
    { label: "Go to the sidebar", icon: icons.List, shortcut: "leave", run: toList },
    !app.shared.narrow.value && {
      label: sidebar ? "Hide the sidebar" : "Show the sidebar",
      icon: icons.PanelLeft,
      shortcut: "sidebar",
      run: () => settings.change({ sidebar: !sidebar }),
    },
    app.mayOpen("health") && { label: "Health", icon: icons.Activity, run: () => app.go("health") },
    store.owner.value && {
      label: "Devices and sharing",
      icon: icons.Smartphone,
      run: () => app.apps.home.go("devices"),
    },
    store.owner.value && {
      label: "Ports and previews…",
      icon: icons.Globe,
      run: () => showPreviews(app),
    },
    store.owner.value && { label: "Rescues", icon: icons.LifeBuoy, run: () => app.go("rescues") },
    canLockKeyboard() &&
      !app.shared.touch.value && {
        label: document.fullscreenElement
          ? "Leave full screen"
          : "Full screen, with Ctrl+W for the terminal",
        icon: icons.Fullscreen,
        run: () => app.attempt("The browser refused full screen.", toggleFullScreen()),
      },
    {
      label: `Use the ${other} theme`,
      icon: other === "dark" ? icons.Moon : icons.Sun,
      run: () => settings.change({ theme: other }),
    },
    {
      label: notifying ? "Turn notifications off" : "Turn notifications on",
      icon: notifying ? icons.BellOff : icons.Bell,
      run: () =>
        notifying
          ? settings.change({ notify: false })
          : void turnOnNotifications(app).then((why) => why && store.notices.problem(why)),
    },
    {
      label: "Larger font",
      icon: icons.AArrowUp,
      run: () => settings.change({ fontSize: fontSize + 1 }),
    },
    {
      label: "Smaller font",
      icon: icons.AArrowDown,
      run: () => settings.change({ fontSize: fontSize - 1 }),
    },
    {
      label: "Settings and shortcuts",
      icon: icons.Settings,
      run: () => (app.apps.home.dialog.value = <Preferences />),
    },
  );
}

export function openPalette(app: App): void {
  app.dialog.value = <Palette commands={allCommands(app)} />;
}

export function allCommands(app: App): Command[] {
  const [owner, worktree] = [app.store.owner.value, app.store.worktree.value];
  const repos = [...app.store.scene.value.repos.values()];
  const nearestRepo = worktree?.repo ?? repos[0]?.id;
  return [
    ...available(
      owner && {
        label: "New terminal",
        icon: icons.Plus,
        shortcut: "create",
        run: () => newTerminal(app),
      },
      owner && {
        label: "Run a command…",
        icon: icons.Play,
        run: () => (app.dialog.value = <RunCommand />),
      },
      owner && !!nearestRepo && newAgent(app, nearestRepo),
    ),
    ...terminalCommands(app),
    ...(owner && worktree ? worktreeCommands(app, worktree) : []),
    ...tabCommands(app),
    ...(owner ? [...repos.map((repo) => newWorktree(app, repo)), addRepo(app)] : []),
    ...available(owner && resumeAll(app)),
    ...pageCommands(app),
  ];
}
