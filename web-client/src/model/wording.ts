// States and figures as people read them.
import type {
  Consumption,
  HookRun,
  Planes,
  RemovalStep,
  ServerStatus,
  Terminal,
  Worktree,
} from "../generated/protocol";
import { sentence } from "../link/error";
import type { LinkState } from "../link/link";
import type { Scene, ShownTab } from "./reconcile";

/** The last three are kinds of `good`, for a terminal whose status is known. */
export type Tone = "good" | "busy" | "warn" | "bad" | "idle" | "asks" | "works" | "rests";

export interface Verdict {
  tone: Tone;
  label: string;
  detail?: string;
}

/** Control and direction characters would let a name hide or reorder the text around it. */
export function visible(text: string): string {
  return text.replace(/[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\ufffd";
  });
}

/** For text whose lines and tabs are its own. */
export function visibleLines(text: string): string {
  return text.replace(/[^\n\t]+/g, visible);
}

export function placeName(worktree: Worktree, scene: Scene): string {
  const name = worktree.main ? (worktree.branch ?? worktree.name) : worktree.name;
  return visible(`${scene.repos.get(worktree.repo)?.name ?? "?"} / ${name}`);
}

/** What the page calls the terminal, worktree or repository with this id. */
export function nameOf(id: string, { terminals, worktrees, repos }: Scene): string | undefined {
  const name = terminals.get(id)?.title ?? (worktrees.get(id) ?? repos.get(id))?.name;
  return name && visible(name);
}

export function tabTitle(tab: ShownTab, scene: Scene): string {
  return visible(tab.title ?? scene.terminals.get(tab.terminals[0] ?? "")?.title ?? "");
}

/** What a terminal is doing, as far as it says: the title that its program set, its command, or its folder. */
export function subtitle({ programTitle, command, cwd, title }: Terminal): string {
  // A script of berth.toml is the last word, after those that find a shell for it.
  const words = command[2]?.endsWith('"$0" hook') ? command.slice(3) : command;
  const said = [programTitle, words.join(" ")].find((text) => text && text !== title);
  return visible(said ?? `${cwd.slice(cwd.lastIndexOf("/") + 1)}/`);
}

export function terminalVerdict({
  state,
  liveness,
  problem,
  exit,
  outOfMemory,
}: Terminal): Verdict {
  if (state === "starting") return { tone: "busy", label: "Starting" };
  if (state === "closing") return { tone: "busy", label: "Ending" };
  if (state === "running") {
    if (liveness !== "unverifiable") return { tone: "good", label: "Running" };
    return { tone: "warn", label: "Not answering", detail: problem ?? undefined };
  }
  switch (exit?.cause) {
    case "exited":
      return exit.code === 0
        ? { tone: "idle", label: "Exited" }
        : { tone: "bad", label: `Exited with code ${exit.code}` };
    case "signaled":
      return { tone: "bad", label: `Killed by ${exit.signal ?? "a signal"}` };
    case "out_of_memory":
      return {
        tone: "bad",
        label: "Out of memory",
        detail: visible(outOfMemory?.message ?? "It was killed for going over its memory limit."),
      };
    case "asleep":
      return { tone: "idle", label: "Asleep", detail: "Its conversation is kept." };
    case "lost":
      return {
        tone: "warn",
        label: "Lost",
        detail: "The machine restarted, or the terminal's worker was killed.",
      };
    default:
      return { tone: "idle", label: "Ended" };
  }
}

export const REMOVAL_STEPS: Record<RemovalStep, string> = {
  hook: "Running the archive hook",
  stopping: "Stopping terminals",
  checking: "Checking for work",
  deleting: "Deleting files",
  forgetting: "Telling git",
};

function setupFailure({ state, terminal }: HookRun): string {
  if (state === "timed_out")
    return "The setup hook ran out of time. Its timeout is set in berth.toml.";
  return terminal
    ? "The setup hook failed. While its pane is open, Restart runs the same script again."
    : "The setup hook could not start.";
}

/** Null while there is nothing to say. */
export function worktreeVerdict({
  state,
  removal,
  problem,
  setup,
  stale,
  scan,
}: Worktree): Verdict | null {
  const detail = problem ? sentence(problem) : undefined;
  if (state === "creating") return { tone: "busy", label: "Creating" };
  if (state === "removing")
    return {
      tone: "busy",
      label: "Removing",
      detail: removal ? REMOVAL_STEPS[removal.step] : undefined,
    };
  if (state === "removal_failed") return { tone: "bad", label: "Removal failed", detail };
  if (state === "missing") return { tone: "warn", label: "Missing", detail: "Its folder is gone." };
  if (scan?.unfinished?.conflicts.length) return { tone: "bad", label: "Conflicted" };
  if (scan?.unfinished) return { tone: "warn", label: `In a ${scan.unfinished.command}` };
  if (setup?.state === "running") return { tone: "busy", label: "Setting up" };
  if (setup && setup.state !== "succeeded")
    return { tone: "bad", label: "Setup failed", detail: setupFailure(setup) };
  return stale ? { tone: "warn", label: "Stale", detail } : null;
}

export function linkVerdict(
  link: LinkState,
  status: ServerStatus,
  planes: Planes | undefined,
): Verdict {
  if (link.phase === "signedOut") return { tone: "idle", label: "Signed out" };
  if (link.phase === "dialling") {
    if (link.failures === 0) return { tone: "busy", label: "Connecting" };
    return {
      tone: "warn",
      label: "Reconnecting",
      detail: link.reason ?? "The server cannot be reached. That ends no terminal.",
    };
  }
  switch (status) {
    case "degraded": {
      const state = planes?.store.state;
      const trouble =
        state === "full" ? "is full" : state === "failed" ? "has failed" : "is stalled";
      return {
        tone: "warn",
        label: `Disk ${trouble}`,
        detail: `The server's disk ${trouble}, terminals are fine.`,
      };
    }
    case "stuck":
      return {
        tone: "bad",
        label: "Server is stuck",
        detail: "The server answers but does no work. Restarting it ends no terminal.",
      };
    case "starting":
      return { tone: "busy", label: "Server is starting" };
    case "stopping":
      return { tone: "busy", label: "Server is stopping" };
    default:
      return { tone: "good", label: "Connected" };
  }
}

export function bytes(count: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, count)) / 10));
  const value = count / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${units[power]}`;
}

/** All that is known of a terminal's processes, besides the memory that they hold. */
export function consumption({ processes, cpuPercent, memoryMax, ports }: Consumption): string {
  const facts = [
    processes === 1 ? "1 process" : `${processes} processes`,
    cpuPercent !== null && `${Math.round(cpuPercent)}% CPU`,
    memoryMax !== null && `limit ${bytes(memoryMax)}`,
    ports.map((port) => `:${port}`).join(" "),
  ];
  return facts.filter(Boolean).join(" · ");
}

export function duration(seconds: number): string {
  if (seconds < 60) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 3570) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800
    ? `${Math.round(seconds / 3600)} h`
    : `${Math.round(seconds / 86_400)} days`;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
