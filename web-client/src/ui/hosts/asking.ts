// The one list of terminals that need input, from all hosts.
import type { Terminal } from "../../generated/protocol";
import { isReached } from "../../model/host-status";
import type { Scene } from "../../model/reconcile";
import { placeName } from "../../model/wording";
import type { Apps } from "./apps";

export interface Asker {
  host: string | null;
  terminal: Terminal;
  /** Its repository and worktree, which are known only while its host is open. */
  place?: string;
  /** Its host does not answer, so the question may be over. */
  isStale: boolean;
}

export function placeOf({ worktree: id }: Terminal, scene: Scene): string | undefined {
  const worktree = scene.worktrees.get(id ?? "");
  return worktree && placeName(worktree, scene);
}

/** Those that can be answered come first, and of them the one that has waited longest. */
export function askingEverywhere(apps: Apps): Asker[] {
  const summaries = apps.list.summaries.value;
  const askers = [null, ...summaries.keys()].flatMap((host): Asker[] => {
    const [store, summary] = [apps.find(host)?.store, summaries.get(host ?? "")];
    const isStale = host !== null && !isReached(summary);
    // A host's own list is the fresher, and the whole.
    const isLive = host === null || (!!store?.link.connection && !store.loading.value);
    const terminals = (isLive ? store?.asking.value : summary?.asking) ?? [];
    return terminals.map((terminal) => ({
      host,
      terminal,
      place: store && placeOf(terminal, store.scene.value),
      isStale,
    }));
  });
  return askers.sort(
    (a, b) =>
      Number(a.isStale) - Number(b.isStale) ||
      a.terminal.status.since.localeCompare(b.terminal.status.since),
  );
}

export function showAsker(apps: Apps, { host, terminal }: Asker): void {
  apps.get(host).show(terminal.id);
}

/** Goes round the list. */
export function showNextAsking(apps: Apps): void {
  const [askers, { name, page, store }] = [apps.asking.peek(), apps.shown.peek()];
  const current = page.peek() === "terminals" ? store.wanted : null;
  const at = askers.findIndex(({ host, terminal }) => host === name && terminal.id === current);
  const next = askers[(at + 1) % askers.length];
  if (next) showAsker(apps, next);
}
