// What the stage shows for a worktree that has no terminal.
import { FileDiff, GitBranch, Play, Plus } from "lucide-preact";
import type { JSX } from "preact";
import type { Worktree } from "../../generated/protocol";
import { bytes, visible, worktreeVerdict } from "../../model/wording";
import { useApp } from "../app";
import { newTerminal } from "../commands";
import { Empty } from "../parts/controls";
import { removeWorktree, runScripts, showChanges } from "./commands";

export function VacantWorktree({ worktree }: { worktree: Worktree }): JSX.Element {
  const app = useApp();
  const { state, ports, scan, path, main } = worktree;
  const verdict = worktreeVerdict(worktree);
  const owner = app.store.owner.value;
  const [script] = runScripts(app, worktree);
  const facts = [
    ports && `Ports ${ports.first} to ${ports.last}`,
    scan?.diskBytes && `${bytes(scan.diskBytes)} on disk`,
  ];
  return (
    <Empty icon={GitBranch} title={visible(worktree.name)}>
      <p>
        <code>{visible(path)}</code>
        <br />
        {facts.filter(Boolean).join(" · ")}
      </p>
      {verdict && (
        <p role="status">
          <strong>{verdict.label}.</strong> {visible(verdict.detail ?? "")}
        </p>
      )}
      {owner && state === "ready" && (
        <div class="inline">
          <button class="button primary" onClick={() => newTerminal(app)}>
            <Plus /> Start a terminal
          </button>
          {script && (
            <button class="button" onClick={script.run}>
              <Play /> {script.label}
            </button>
          )}
          <button class="button" onClick={showChanges(app, worktree).run}>
            <FileDiff /> Changes
          </button>
        </div>
      )}
      {owner && !main && (state === "missing" || state === "removal_failed") && (
        <button class="button" onClick={removeWorktree(app, worktree).run}>
          {state === "missing" ? "Remove it…" : "Retry the removal…"}
        </button>
      )}
    </Empty>
  );
}
