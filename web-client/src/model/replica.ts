// The page's copy of the server's workspace. Only events change it, and nothing in it goes back.
import type { Change, Repo, Tab, Terminal, WorkspaceEvent, Worktree } from "../generated/protocol";

export interface Contents {
  terminals: ReadonlyMap<string, Terminal>;
  tabs: ReadonlyMap<string, Tab>;
  repos: ReadonlyMap<string, Repo>;
  worktrees: ReadonlyMap<string, Worktree>;
}

export interface Replica extends Contents {
  epoch: string | null;
  revision: number;
  loading: boolean;
  /** What was known before a server that is still loading. It is shown until the list is whole. */
  carried: Contents;
}

const NOTHING: Contents = {
  terminals: new Map(),
  tabs: new Map(),
  repos: new Map(),
  worktrees: new Map(),
};

export const EMPTY: Replica = {
  ...NOTHING,
  epoch: null,
  revision: 0,
  loading: true,
  carried: NOTHING,
};

export function apply(replica: Replica, event: WorkspaceEvent): Replica {
  const { epoch, revision } = event;
  if (event.type === "snapshot") {
    if (epoch === replica.epoch && revision < replica.revision) return replica;
    const carried = event.loading ? known(replica) : NOTHING;
    return {
      epoch,
      revision,
      loading: event.loading,
      carried,
      terminals: byId(event.terminals),
      tabs: byId(event.tabs),
      repos: byId(event.repos),
      worktrees: byId(event.worktrees),
    };
  }
  if (event.type !== "changes" || epoch !== replica.epoch || revision <= replica.revision)
    return replica;
  return event.changes.reduce(change, { ...replica, revision });
}

/** All that is to be shown: the server's list, over whatever is carried. */
export function known({ terminals, tabs, repos, worktrees, carried }: Replica): Contents {
  if (carried === NOTHING) return { terminals, tabs, repos, worktrees };
  const older = [...carried.tabs].filter(([id]) => !tabs.has(id));
  // The server's own tabs come first, since a terminal belongs to the first tab that names it.
  return {
    terminals: new Map([...carried.terminals, ...terminals]),
    tabs: new Map([...tabs, ...older]),
    repos: new Map([...carried.repos, ...repos]),
    worktrees: new Map([...carried.worktrees, ...worktrees]),
  };
}

function change(replica: Replica, what: Change): Replica {
  switch (what.type) {
    case "terminal":
      if (what.terminal.closedAt) return remove(replica, "terminals", what.terminal.id);
      return { ...replica, terminals: put(replica.terminals, what.terminal) };
    case "terminalRemoved":
      return remove(replica, "terminals", what.id);
    case "tab":
      return { ...replica, tabs: put(replica.tabs, what.tab) };
    case "tabRemoved":
      return remove(replica, "tabs", what.id);
    case "repo":
      return { ...replica, repos: put(replica.repos, what.repo) };
    case "repoRemoved":
      return remove(replica, "repos", what.id);
    case "worktree":
      return { ...replica, worktrees: put(replica.worktrees, what.worktree) };
    case "worktreeRemoved":
      return remove(replica, "worktrees", what.id);
    case "loaded":
      return { ...replica, loading: false, carried: NOTHING };
    default:
      return replica;
  }
}

function put<T extends { id: string }>(items: ReadonlyMap<string, T>, item: T): Map<string, T> {
  return new Map(items).set(item.id, item);
}

function remove(replica: Replica, kind: keyof Contents, id: string): Replica {
  const without = <T extends Contents>(contents: T): T => {
    if (!contents[kind].has(id)) return contents;
    const rest = new Map<string, unknown>(contents[kind]);
    rest.delete(id);
    return { ...contents, [kind]: rest };
  };
  return { ...without(replica), carried: without(replica.carried) };
}

function byId<T extends { id: string }>(items: readonly T[]): Map<string, T> {
  return new Map(items.map((item) => [item.id, item]));
}
