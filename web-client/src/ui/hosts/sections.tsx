// The sidebar where there are several hosts: a line for each with its state, and under it its tree.
import { useComputed } from "@preact/signals";
import * as icons from "lucide-preact";
import type { JSX } from "preact";
import type { HostSummary } from "../../generated/protocol";
import { localTime, sentence } from "../../link/error";
import { hostRemarks, hostVerdict, isReached } from "../../model/host-status";
import { tabsIn } from "../../model/reconcile";
import { count, type Verdict, visible } from "../../model/wording";
import { type App, AppContext, useApp } from "../app";
import { type Command, newTerminal } from "../commands";
import { IconButton } from "../parts/controls";
import { MenuButton } from "../parts/menu";
import { showPreviews } from "../previews/open";
import { Queue } from "../shell/queue";
import { TerminalRows } from "../shell/terminal-rows";
import { RepoItem, reposByName } from "../shell/tree";
import { addRepo } from "../worktrees/commands";
import type { Apps } from "./apps";
import { HostsProblem } from "./problem";
import { verdictOf } from "./verdict";

/** Of every other host, while the page's own server is out of reach. */
const UNKNOWN: Verdict = { tone: "idle", label: "Unknown" };

export function HostSections(): JSX.Element {
  const { apps } = useApp();
  return (
    <nav class="tree" aria-label="Hosts">
      <div class="group">
        <h2 class="grow">Hosts</h2>
      </div>
      <HostsProblem />
      <ul>
        <Section />
        {[...apps.list.summaries.value.values()].map((summary) => (
          <Section key={summary.name} summary={summary} />
        ))}
      </ul>
    </nav>
  );
}

/** Without a summary it is the page's own server. */
function Section({ summary }: { summary?: HostSummary }): JSX.Element {
  const { apps } = useApp();
  const name = summary?.name ?? null;
  const app = useComputed(() => apps.find(name)).value;
  const isExpanded = useComputed(() => apps.isExpanded(name)).value;
  const label = visible(apps.label(name));
  const verdict = verdictOfLine(apps, summary, app);
  const state = app?.link.state.value;
  const isCutOff = state?.phase === "dialling" && state.failures > 0;
  const isCurrent = !!apps.homeLink.connection && !isCutOff && (!summary || isReached(summary));
  const terminals = useComputed(() => (name === null ? runningAtHome(apps) : null)).value;
  const number = summary ? summary.terminals : terminals;
  const about = summary && [
    summary.url,
    `${hostVerdict(summary).label} since ${localTime(summary.since)}`,
    summary.problem && sentence(summary.problem),
  ];
  return (
    <li class={isCurrent ? "host" : "host is-stale"} aria-label={label}>
      <div class="branch-line">
        <button
          class={app?.isShown.value ? "row host-row is-shown" : "row host-row"}
          aria-expanded={isExpanded}
          title={about?.flatMap((line) => (line ? visible(line) : [])).join("\n") ?? "This server"}
          onClick={() => apps.setExpanded(name, !isExpanded)}
        >
          {isExpanded ? <icons.ChevronDown /> : <icons.ChevronRight />}
          <icons.Server />
          <strong class="name clip">{label}</strong>
          <span class="detail clip">{summary && hostRemarks(summary).join(" · ")}</span>
          {verdict.tone === "good" ? (
            number !== null && <span class="figures">{count(number, "terminal")}</span>
          ) : (
            <span class={`figures is-${verdict.tone}`}>
              <span class={`dot ${verdict.tone}`} />
              {verdict.label}
            </span>
          )}
        </button>
        {isCurrent && (
          <span class="tools">
            <IconButton
              icon={icons.Plus}
              label={`New terminal on ${label}`}
              onClick={() => newTerminal(apps.get(name), null)}
            />
            <MenuButton label={`Actions for ${label}`} commands={() => hostCommands(apps, name)} />
          </span>
        )}
      </div>
      {app && isExpanded && (
        <AppContext.Provider key={app} value={app}>
          <HostTree isCurrent={isCurrent} />
        </AppContext.Provider>
      )}
    </li>
  );
}

/** The tree under a host's line, which has the buttons that the headings have otherwise. */
function HostTree({ isCurrent }: { isCurrent: boolean }): JSX.Element {
  const { store } = useApp();
  const [scene, loading] = [store.scene.value, store.loading.value];
  const isEmpty = scene.repos.size + scene.terminals.size === 0;
  return (
    <div class="host-tree">
      {!isCurrent && !isEmpty && <p class="hint">As last heard:</p>}
      <Queue />
      <ul>
        {reposByName(scene).map((repo) => (
          <RepoItem key={repo.id} repo={repo} />
        ))}
      </ul>
      <TerminalRows tabs={tabsIn(scene, null)} />
      {loading ? (
        <p class="hint">{isCurrent ? "Loading the list…" : "Its list comes once it answers."}</p>
      ) : (
        isEmpty && <p class="hint">No repositories or terminals.</p>
      )}
    </div>
  );
}

function verdictOfLine(
  apps: Apps,
  summary: HostSummary | undefined,
  app: App | undefined,
): Verdict {
  if (!summary) return verdictOf(apps.home);
  if (!apps.homeLink.connection) return UNKNOWN;
  return app ? verdictOf(app) : hostVerdict(summary);
}

/** Counted as the relay counts those of other hosts. */
function runningAtHome({ home }: Apps): number {
  return [...home.store.scene.value.terminals.values()].filter(({ state }) => state !== "ended")
    .length;
}

/** Each opens the host only when it is run. */
function hostCommands(apps: Apps, name: string | null): Command[] {
  return [
    { label: "New terminal", icon: icons.Plus, run: () => newTerminal(apps.get(name), null) },
    {
      label: "Show terminals",
      icon: icons.SquareTerminal,
      run: () => apps.get(name).go("terminals"),
    },
    {
      label: "Add a repository…",
      icon: icons.FolderPlus,
      run: () => addRepo(apps.get(name)).run(),
    },
    { label: "Ports and previews…", icon: icons.Globe, run: () => showPreviews(apps.get(name)) },
    { label: "Health", icon: icons.Activity, run: () => apps.get(name).go("health") },
    { label: "Rescues", icon: icons.LifeBuoy, run: () => apps.get(name).go("rescues") },
  ];
}
