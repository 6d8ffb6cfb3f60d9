// From the server's list and this client's closes to what is shown, and to where the focus goes.
import type { Tab, Terminal, Worktree } from "../generated/protocol";
import { prune, terminalsOf } from "./layout";
import type { Contents } from "./replica";

export interface ShownTab extends Tab {
  terminals: string[];
  /** Made up here for a terminal that the server has in no tab, so it cannot be moved or named. */
  improvised: boolean;
}

/** Every terminal is in exactly one tab, and every pane has its terminal. */
export interface Scene extends Omit<Contents, "tabs"> {
  tabs: readonly ShownTab[];
  tabOf: ReadonlyMap<string, ShownTab>;
}

export interface Focus {
  /** The worktree whose tabs are shown; null for the terminals in none. */
  place: string | null;
  terminal: string | null;
}

export function reconcile(contents: Contents, hidden: (terminal: Terminal) => boolean): Scene {
  const terminals = new Map([...contents.terminals].filter(([, terminal]) => !hidden(terminal)));
  const unplaced = new Set(terminals.keys());
  const tabs: ShownTab[] = [];
  const { repos, worktrees } = contents;
  // A tab whose worktree is not listed could not be reached there.
  const placeOf = (id: string | null): string | null =>
    repos.has(worktrees.get(id ?? "")?.repo ?? "") ? id : null;
  for (const tab of contents.tabs.values()) {
    const root = prune(tab.root, (id) => unplaced.delete(id));
    if (root)
      tabs.push({
        ...tab,
        worktree: placeOf(tab.worktree),
        root,
        terminals: terminalsOf(root),
        improvised: false,
      });
  }
  tabs.sort((a, b) => a.position - b.position || (a.id < b.id ? -1 : 1));
  for (const { id, worktree, createdAt } of terminals.values()) {
    if (!unplaced.has(id)) continue;
    const root = { type: "terminal", id } as const;
    tabs.push({
      id,
      worktree: placeOf(worktree),
      createdAt,
      root,
      position: Infinity,
      title: null,
      terminals: [id],
      improvised: true,
    });
  }
  const tabOf = new Map(tabs.flatMap((tab) => tab.terminals.map((id) => [id, tab] as const)));
  return { terminals, tabs, tabOf, repos, worktrees };
}

export function tabsIn(scene: Scene, place: string | null): ShownTab[] {
  return scene.tabs.filter((tab) => tab.worktree === place);
}

/** The tabs of each place that has any. */
export function tabsByPlace(scene: Scene): Map<string | null, ShownTab[]> {
  const places = new Map<string | null, ShownTab[]>();
  for (const tab of scene.tabs)
    places.set(tab.worktree, [...(places.get(tab.worktree) ?? []), tab]);
  return places;
}

/** The main checkout first, then the oldest. */
export function worktreesIn(scene: Scene, repo: string): Worktree[] {
  const own = [...scene.worktrees.values()].filter((worktree) => worktree.repo === repo);
  return own.sort(
    (a, b) =>
      Number(b.main) - Number(a.main) ||
      a.createdAt.localeCompare(b.createdAt) ||
      a.name.localeCompare(b.name),
  );
}

/** Focus moves only when its terminal has gone: to a pane beside it, else to a tab beside its own. */
export function refocus(before: Scene, after: Scene, focus: Focus): Focus {
  const lives = (id: string): boolean => after.terminals.has(id);
  const { terminal } = focus;
  const home = after.tabOf.get(terminal ?? "");
  if (home) return { place: home.worktree, terminal };
  const place = after.worktrees.has(focus.place ?? "") ? focus.place : null;
  const tab = terminal === null ? undefined : before.tabOf.get(terminal);
  const candidates = [
    ...(tab && terminal ? outwards(tab.terminals, terminal) : []),
    ...(tab ? outwards(tabsIn(before, place), tab).flatMap((other) => other.terminals) : []),
    ...tabsIn(after, place).flatMap((other) => other.terminals),
  ];
  const next = candidates.find(lives) ?? null;
  return {
    place: next === null ? place : (after.tabOf.get(next)?.worktree ?? null),
    terminal: next,
  };
}

/** The other items, nearest first, and of two as near the earlier. */
function outwards<T>(items: readonly T[], from: T): T[] {
  const at = items.indexOf(from);
  const distance = (item: T): number => Math.abs(items.indexOf(item) - at);
  return items.filter((item) => item !== from).sort((a, b) => distance(a) - distance(b));
}
