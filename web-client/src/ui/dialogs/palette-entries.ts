// What the palette finds besides commands: terminals, worktrees and hosts.
import { BellRing, GitBranch, Server, SquareTerminal } from "lucide-preact";
import type { Terminal } from "../../generated/protocol";
import { hostRemarks, hostVerdict, isReached } from "../../model/host-status";
import { needsInput, statusMessage, statusVerdict } from "../../model/status";
import { placeName, subtitle, visible } from "../../model/wording";
import type { App } from "../app";
import type { Command } from "../commands";
import type { Apps } from "../hosts/apps";
import { type Asker, placeOf } from "../hosts/asking";

export interface Entry extends Command {
  detail?: string;
  status?: string;
}

function hostLabel(apps: Apps, host: string | null): string | undefined {
  return apps.areSeveral.value ? visible(apps.label(host)) : undefined;
}

export function terminalEntry(apps: Apps, host: string | null, terminal: Terminal): Entry {
  const scene = apps.find(host)?.store.scene.value;
  const tab = scene?.tabOf.get(terminal.id)?.title;
  const isStale = host !== null && !isReached(apps.list.summaries.value.get(host));
  const details = [
    hostLabel(apps, host),
    tab && tab !== terminal.title && visible(tab),
    scene && placeOf(terminal, scene),
    statusMessage(terminal) ?? subtitle(terminal),
  ];
  return {
    label: visible(terminal.title),
    detail: details.filter(Boolean).join(" · "),
    status: isStale ? "Last heard" : statusVerdict(terminal).label,
    icon: needsInput(terminal) ? BellRing : SquareTerminal,
    run: () => apps.get(host).show(terminal.id),
  };
}

/** The terminal as it is now, if its host's list is at hand. Null if it has gone from there. */
export function askerEntry(apps: Apps, { host, terminal }: Asker): Entry | null {
  const store = apps.find(host)?.store;
  const now =
    !store || store.loading.value ? terminal : store.scene.value.terminals.get(terminal.id);
  return now ? terminalEntry(apps, host, now) : null;
}

export function worktreeEntries(app: App): Entry[] {
  const scene = app.store.scene.value;
  return [...scene.worktrees.values()].map((worktree) => ({
    label: placeName(worktree, scene),
    detail: hostLabel(app.apps, app.name),
    icon: GitBranch,
    run: () => app.showWorktree(worktree.id),
  }));
}

export function hostEntries(apps: Apps): Entry[] {
  if (!apps.areSeveral.value) return [];
  const entry = (host: string | null, remarks: string[], status?: string): Entry => ({
    label: visible(apps.label(host)),
    detail: ["Host", ...remarks].join(" · "),
    status,
    icon: Server,
    run: () => apps.get(host).go("terminals"),
  });
  const others = [...apps.list.summaries.value.values()].map((summary) =>
    entry(summary.name, hostRemarks(summary), hostVerdict(summary).label),
  );
  return [entry(null, ["This server"]), ...others];
}
