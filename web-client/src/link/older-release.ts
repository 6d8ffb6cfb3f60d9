// A host may run an older release than the page. This fills in what its events leave out.
import type { WorkspaceEvent, Worktree } from "../generated/protocol";

const ADDED_SINCE: Pick<Worktree, "wouldConflict" | "pullRequest"> = {
  wouldConflict: { withBase: false, withOthers: false },
  pullRequest: null,
};

function complete(worktree: Worktree): Worktree {
  return { ...ADDED_SINCE, ...worktree };
}

export function withCurrentFields(event: WorkspaceEvent): WorkspaceEvent {
  if (event.type === "snapshot") return { ...event, worktrees: event.worktrees.map(complete) };
  if (event.type !== "changes") return event;
  const changes = event.changes.map((change) =>
    change.type === "worktree" ? { ...change, worktree: complete(change.worktree) } : change,
  );
  return { ...event, changes };
}
