// What can be done to the focused terminal and to its tab.
import * as icons from "lucide-preact";
import type { Direction, TabResize } from "../../generated/protocol";
import { canSplit, growth } from "../../model/layout";
import type { ShownTab } from "../../model/reconcile";
import { visible } from "../../model/wording";
import { copy } from "../../terminal/clipboard";
import { agentCommands } from "../agents/commands";
import type { App } from "../app";
import { available, type Command } from "../commands";
import { closeTab, closeTerminal } from "../dialogs/close";
import { Rename, TerminalText } from "../dialogs/forms";
import { openOnDemand } from "../on-demand";
import { finishSignIn } from "../previews/open";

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

export function tabCommands(app: App): Command[] {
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
