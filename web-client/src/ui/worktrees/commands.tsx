// What can be done with a repository and with a worktree.
import {
  Copy,
  FileDiff,
  FolderMinus,
  FolderPlus,
  GitBranchPlus,
  Play,
  Plus,
  Trash2,
} from "lucide-preact";
import type { Repo, Worktree } from "../../generated/protocol";
import { hasCode } from "../../link/error";
import { visible } from "../../model/wording";
import { copy } from "../../terminal/clipboard";
import { newAgent } from "../agents/commands";
import type { App } from "../app";
import { available, type Command, newTerminal } from "../commands";
import { Confirm } from "../dialogs/forms";
import { openOnDemand } from "../on-demand";

export function addRepo(app: App): Command {
  return {
    label: "Add a repository…",
    icon: FolderPlus,
    run: () => openOnDemand(app, ({ AddRepo }) => <AddRepo />),
  };
}

export function newWorktree(app: App, repo: Repo): Command {
  const label = `New worktree in ${visible(repo.name)}…`;
  return {
    label,
    icon: GitBranchPlus,
    run: () => openOnDemand(app, ({ NewWorktree }) => <NewWorktree repo={repo} />),
  };
}

export function showChanges(app: App, worktree: Worktree): Command {
  const run = (): void => app.showWorktree(worktree.id, "changes");
  return { label: "Show changes", icon: FileDiff, shortcut: "changes", run };
}

/** One for each `[run]` script of the repository, with the default one first. */
export function runScripts(app: App, worktree: Worktree): Command[] {
  const names = app.store.scene.value.repos.get(worktree.repo)?.scripts ?? [];
  const start = (name: string): Promise<void> =>
    app.runScript(worktree.id, name).catch((error: unknown) => {
      if (!hasCode(error, "hooks_untrusted")) throw error;
      openOnDemand(app, ({ TrustScript }) => <TrustScript worktree={worktree} name={name} />);
    });
  const usual = ["default", "dev"].filter((name) => names.includes(name));
  return [...new Set(worktree.state === "ready" ? [...usual, ...names] : [])].map((name) => ({
    label: `Run ${name}`,
    icon: Play,
    run: () => app.attempt("The script did not start.", start(name)),
  }));
}

export function removeWorktree(app: App, worktree: Worktree): Command {
  const run = (): void =>
    openOnDemand(app, ({ RemoveWorktree }) => <RemoveWorktree worktree={worktree} />);
  return { label: "Remove worktree…", icon: Trash2, danger: true, run };
}

export function repoCommands(app: App, repo: Repo): Command[] {
  const forget = (
    <Confirm
      title={`Forget “${visible(repo.name)}”?`}
      action="Forget"
      run={() => app.link.callWithRetry("repo.rm", { id: repo.id })}
    >
      Berth stops listing it and its worktrees. No file is deleted.
    </Confirm>
  );
  return [
    newWorktree(app, repo),
    newAgent(app, repo.id),
    {
      label: "Forget repository…",
      icon: FolderMinus,
      danger: true,
      run: () => (app.dialog.value = forget),
    },
  ];
}

export function worktreeCommands(app: App, worktree: Worktree): Command[] {
  const ready = worktree.state === "ready";
  return available(
    ready && { label: "New terminal here", icon: Plus, run: () => newTerminal(app, worktree.id) },
    ready && newAgent(app, worktree.repo, worktree),
    ...runScripts(app, worktree),
    ready && showChanges(app, worktree),
    {
      label: "Copy worktree path",
      icon: Copy,
      run: () => void copy(worktree.path, app.store.notices),
    },
    !worktree.main && worktree.state !== "creating" && removeWorktree(app, worktree),
  );
}
