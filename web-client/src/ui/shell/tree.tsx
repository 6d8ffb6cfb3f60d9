// The sidebar's tree: repositories, their worktrees and their terminals, then the terminals in none.
import { useComputed } from "@preact/signals";
import {
  ChevronDown,
  ChevronRight,
  FolderPlus,
  GitBranch,
  GitCompareArrows,
  House,
  Lock,
  Plus,
} from "lucide-preact";
import type { JSX } from "preact";
import type { Repo, Worktree } from "../../generated/protocol";
import { sentence } from "../../link/error";
import { type Scene, type ShownTab, tabsByPlace, tabsIn, worktreesIn } from "../../model/reconcile";
import { statusVerdict } from "../../model/status";
import { count, visible, worktreeVerdict } from "../../model/wording";
import { useApp } from "../app";
import { newTerminal } from "../commands";
import { HostsProblem } from "../hosts/problem";
import { Dot, IconButton, Unread } from "../parts/controls";
import { MenuButton } from "../parts/menu";
import { addRepo, newWorktree, repoCommands, worktreeCommands } from "../worktrees/commands";
import { Queue } from "./queue";
import { TerminalRows } from "./terminal-rows";

export function Tree(): JSX.Element {
  const app = useApp();
  const { store } = app;
  const [scene, owner, loading] = [store.scene.value, store.owner.value, store.loading.value];
  const repos = reposByName(scene);
  const loose = tabsIn(scene, null);
  return (
    <nav class="tree" aria-label="Repositories and terminals">
      <HostsProblem />
      <Queue />
      {(owner || repos.length > 0) && (
        <div class="group">
          <h2 class="grow">Repositories</h2>
          {owner && (
            <IconButton icon={FolderPlus} label="Add a repository" onClick={addRepo(app).run} />
          )}
        </div>
      )}
      <ul>
        {repos.map((repo) => (
          <RepoItem key={repo.id} repo={repo} />
        ))}
      </ul>
      {owner && !loading && repos.length === 0 && (
        <p class="hint">Add one to give each task a worktree of its own.</p>
      )}
      <div class="group">
        <h2 class="grow">{repos.length > 0 ? "Other terminals" : "Terminals"}</h2>
        {owner && (
          <IconButton icon={Plus} label="Add a terminal" onClick={() => newTerminal(app, null)} />
        )}
      </div>
      <TerminalRows tabs={loose} />
      {loading ? (
        <p class="hint">Loading the list…</p>
      ) : (
        loose.length === 0 && <p class="hint">None.</p>
      )}
    </nav>
  );
}

export function reposByName({ repos }: Scene): Repo[] {
  return [...repos.values()].sort((a, b) => a.name.localeCompare(b.name));
}

export function RepoItem({ repo }: { repo: Repo }): JSX.Element {
  const app = useApp();
  const scene = app.store.scene.value;
  const { folded } = app.shared.settings.current.value;
  // The setting has the repositories of all hosts, and each host clears out only its own.
  const prefix = app.name === null ? "" : `${app.name}/`;
  const open = !folded.includes(prefix + repo.id);
  const worktrees = worktreesIn(scene, repo.id);
  const tabs = tabsByPlace(scene);
  const terminals = worktrees
    .flatMap(({ id }) => tabs.get(id) ?? [])
    .flatMap((tab) => tab.terminals);
  const asks = app.store.asking.value.find(({ id }) => terminals.includes(id));
  const name = visible(repo.name);
  const toggle = (): void => {
    const others = folded.filter((key) => {
      const id = key.slice(key.indexOf("/") + 1);
      return key !== prefix + id || (id !== repo.id && scene.repos.has(id));
    });
    app.shared.settings.change({ folded: open ? [...others, prefix + repo.id] : others });
  };
  return (
    <li class="repo">
      <div class="branch-line">
        <button class="row" aria-expanded={open} title={visible(repo.path)} onClick={toggle}>
          {open ? <ChevronDown /> : <ChevronRight />}
          <strong class="grow clip">{name}</strong>
          {!open && asks && <Dot verdict={statusVerdict(asks)} />}
          {!open && terminals.some((id) => app.host.activity.unread.value.has(id)) && <Unread />}
          {!open && terminals.length > 0 && (
            <span class="figures">{count(terminals.length, "terminal")}</span>
          )}
        </button>
        {app.store.owner.value && (
          <span class="tools">
            <IconButton
              icon={Plus}
              label={`New worktree in ${name}`}
              onClick={newWorktree(app, repo).run}
            />
            <MenuButton label={`Actions for ${name}`} commands={() => repoCommands(app, repo)} />
          </span>
        )}
      </div>
      {repo.state !== "ready" && (
        <p class="hint is-modified">{sentence(visible(repo.problem ?? `it is ${repo.state}`))}</p>
      )}
      {open && (
        <ul>
          {worktrees.map((worktree) => (
            <WorktreeItem key={worktree.id} worktree={worktree} tabs={tabs.get(worktree.id)} />
          ))}
        </ul>
      )}
    </li>
  );
}

interface WorktreeItemProps {
  worktree: Worktree;
  tabs: ShownTab[] | undefined;
}

/** It does not read the scene, so a change draws only the rows that differ or have terminals. */
function WorktreeItem({ worktree, tabs }: WorktreeItemProps): JSX.Element {
  const app = useApp();
  const { store } = app;
  const { id, scan, main, wouldConflict } = worktree;
  const current = useComputed(() => {
    const { place, terminal } = store.focus.value;
    const page = app.page.value;
    const isAboutPlace = page === "changes" || (page === "terminals" && terminal === null);
    return app.isShown.value && place === id && isAboutPlace;
  });
  const verdict = worktreeVerdict(worktree);
  // Without a terminal, the stage gives the reason.
  const inUse = useComputed(() => {
    const { place, terminal } = store.focus.value;
    return place === id && terminal !== null;
  });
  const name = visible(main ? (worktree.branch ?? worktree.name) : worktree.name);

  return (
    <li class="worktree">
      <div class="branch-line">
        <button
          class="row"
          aria-current={current.value || undefined}
          title={visible(worktree.path)}
          onClick={() => app.showWorktree(id)}
        >
          {worktree.locked !== null ? <Lock /> : main ? <House /> : <GitBranch />}
          <span class="name grow">{name}</span>
          {verdict ? (
            <span class={`figures is-${verdict.tone}`} title={visible(verdict.detail ?? "")}>
              {verdict.label}
            </span>
          ) : (
            <span class="figures">
              {(wouldConflict.withBase || wouldConflict.withOthers) && (
                <GitCompareArrows
                  class="is-conflicted"
                  role="img"
                  aria-hidden={false}
                  aria-label="Would conflict"
                />
              )}
              {!!scan?.ahead && (
                <span title={`${count(scan.ahead, "commit")} ahead`}>↑{scan.ahead}</span>
              )}
              {!!scan?.behind && (
                <span title={`${count(scan.behind, "commit")} behind`}>↓{scan.behind}</span>
              )}
              {!!scan?.changedFiles && (
                <span class="is-modified" title={count(scan.changedFiles, "changed file")}>
                  ±{scan.changedFiles}
                </span>
              )}
            </span>
          )}
        </button>
        {store.owner.value && (
          <span class="tools">
            {worktree.state === "ready" && (
              <IconButton
                icon={Plus}
                label={`New terminal in ${name}`}
                onClick={() => newTerminal(app, id)}
              />
            )}
            <MenuButton
              label={`Actions for ${name}`}
              commands={() => worktreeCommands(app, worktree)}
            />
          </span>
        )}
      </div>
      {verdict?.tone === "bad" && verdict.detail && inUse.value && (
        <p class="hint">{visible(verdict.detail)}</p>
      )}
      {tabs && <TerminalRows tabs={tabs} />}
    </li>
  );
}
