// Everything that the palette, the menus and the shortcuts can do at this moment.
import * as icons from "lucide-preact";
import { describe, hasCode } from "../link/error";
import { isAsleep } from "../model/agents";
import { count } from "../model/wording";
import { newAgent, resumeAll } from "./agents/commands";
import type { App } from "./app";
import { closeEnded } from "./dialogs/close";
import { RunCommand } from "./dialogs/forms";
import { Palette } from "./dialogs/palette";
import { Preferences } from "./dialogs/preferences";
import { showNextAsking } from "./hosts/asking";
import { canLockKeyboard, toggleFullScreen } from "./leaving";
import { notificationsAreOn, turnOnNotifications } from "./notifications";
import { tabCommands, terminalCommands } from "./panes/commands";
import { showPreviews } from "./previews/open";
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
