// Names that tell namesakes apart: "shell 2" for a terminal, and "api (acme)" for a repository.
import type { Repo, Terminal } from "../generated/protocol";
import type { Scene } from "./reconcile";

/** The last folder of a path that none of `others` has as far from its end, or else the path. */
function distinctFolder(path: string, others: string[]): string {
  const upwards = (text: string): string[] => text.split("/").reverse();
  const differs = (part: string, depth: number): boolean =>
    others.every((other) => upwards(other)[depth] !== part);
  return upwards(path).find(differs) || path;
}

function labelRepos(repos: Scene["repos"]): Scene["repos"] {
  const all = [...repos.values()];
  const label = (repo: Repo): Repo => {
    const others = all.flatMap((it) => (it !== repo && it.name === repo.name ? it.path : []));
    if (others.length === 0) return repo;
    return { ...repo, name: `${repo.name} (${distinctFolder(repo.path, others)})` };
  };
  return new Map(all.map((repo) => [repo.id, label(repo)]));
}

/** A terminal keeps its number while the page is open, so that a close renames no other. */
export class Labels {
  /** Each terminal as the server gave it, and as it is shown. */
  private known = new Map<string, { given: Terminal; shown: Terminal }>();

  /** The scene with distinct names. A terminal that has not changed stays the same object. */
  apply(scene: Scene): Scene {
    const before = this.known;
    const taken = new Set<string>();
    const fresh: Terminal[] = [];
    this.known = new Map();
    const keep = (given: Terminal, shown: Terminal): void => {
      taken.add(`${given.worktree} ${shown.title}`);
      this.known.set(given.id, { given, shown });
    };
    for (const given of scene.terminals.values()) {
      const old = before.get(given.id);
      if (old?.given.title !== given.title) fresh.push(given);
      else keep(given, old.given === given ? old.shown : { ...given, title: old.shown.title });
    }
    for (const given of fresh.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt))) {
      let title = given.title;
      for (let number = 2; taken.has(`${given.worktree} ${title}`); number++)
        title = `${given.title} ${number}`;
      keep(given, title === given.title ? given : { ...given, title });
    }
    const terminals = new Map(scene.terminals);
    for (const [id, { shown }] of this.known) terminals.set(id, shown);
    return { ...scene, terminals, repos: labelRepos(scene.repos) };
  }
}
