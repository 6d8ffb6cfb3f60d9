// The bar over the terminals: tabs and tools on a desktop, one title on a phone.
import { ArrowLeft, Columns2, Eye, GitBranch, Menu, PanelLeft, Plus, Rows2 } from "lucide-preact";
import type { JSX } from "preact";
import { placeName, subtitle, visible } from "../../model/wording";
import { sendMessage } from "../agents/commands";
import { useApp } from "../app";
import { newTerminal } from "../commands";
import { HostBadge } from "../hosts/badge";
import { verdictOf } from "../hosts/verdict";
import { terminalCommands } from "../panes/commands";
import { Dot, IconButton, Spinner } from "../parts/controls";
import { MenuButton } from "../parts/menu";
import { runScripts, showChanges } from "../worktrees/commands";
import { AskingButton } from "./asking";
import { Tabs } from "./tabs";

const TITLES = {
  terminals: "Terminals",
  changes: "Changes",
  health: "Health",
  devices: "Devices and sharing",
  rescues: "Rescues",
} as const;

export function TopBar({ sidebar }: { sidebar: boolean }): JSX.Element {
  const app = useApp();
  const { store } = app;
  const { settings } = app.shared;
  const [page, narrow, terminal, owner] = [
    app.page.value,
    app.shared.narrow.value,
    store.terminal.value,
    store.owner.value,
  ];
  const terminals = page === "terminals";
  const worktree = terminals || page === "changes" ? store.worktree.value : undefined;
  const place = worktree && placeName(worktree, store.scene.value);
  const changes = worktree?.state === "ready" && owner ? showChanges(app, worktree) : null;
  const [script] = terminals && worktree && owner && !narrow ? runScripts(app, worktree) : [];
  const message = terminals && terminal && sendMessage(app, terminal);
  const under = place ?? (terminals && terminal && subtitle(terminal));
  const host = narrow && app.apps.areSeveral.value && visible(app.apps.label(app.name));
  const alone = app.link.access.value?.terminal !== null;
  const split = (direction: "right" | "down") => (): void =>
    void (terminal && app.attempt("The pane was not split.", app.split(terminal.id, direction)));
  return (
    <header class="top-bar">
      {narrow && (
        <IconButton
          icon={Menu}
          label="Open the sidebar"
          onClick={() => (app.shared.drawer.value = true)}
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
      {!narrow && <HostBadge />}
      <h1 class={terminals && !narrow ? "unseen" : "heading"}>
        <span class="clip">{terminals && terminal ? visible(terminal.title) : TITLES[page]}</span>
        {(under || host) && (
          <small class="clip">
            {host && <strong class="host-name">{host}</strong>}
            {host && under && " · "}
            {under}
          </small>
        )}
      </h1>
      {terminals && !narrow && <Tabs />}
      {terminals && app.starting.value > 0 && <Spinner />}
      {narrow && <AskingButton />}
      {terminals && owner && (
        <IconButton
          icon={Plus}
          label="New terminal"
          shortcut="create"
          onClick={() => newTerminal(app)}
        />
      )}
      {!narrow && <span class="grow" />}
      {!narrow && !sidebar && <AskingButton />}
      {script && <IconButton icon={script.icon} label={script.label} onClick={script.run} />}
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
      {message && <IconButton icon={message.icon} label="Send a message" onClick={message.run} />}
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
