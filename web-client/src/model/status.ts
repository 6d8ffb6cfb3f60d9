// What a terminal is doing, in words, and which terminals wait for someone.
import type { StatusSource, StatusState, Terminal } from "../generated/protocol";
import type { Scene } from "./reconcile";
import { terminalVerdict, type Verdict, visible } from "./wording";

const STATES: Partial<Record<StatusState, Verdict>> = {
  needs_input: { tone: "asks", label: "Needs input" },
  working: { tone: "works", label: "Working" },
  idle: { tone: "rests", label: "Idle" },
};

const FAILED: Verdict = { tone: "bad", label: "Turn failed" };

const SOURCES: Record<StatusSource, string> = {
  report: "its own report",
  screen: "its screen",
  notification: "its notification",
  bell: "its bell",
  title: "its title",
  progress: "its progress bar",
  shell: "its shell's prompt",
  output: "its output",
  input: "what was typed",
  prompt: "the prompt that it has yet to take",
  process: "its process",
};

const CLOCK = new Intl.DateTimeFormat(undefined, {
  weekday: "short",
  hour: "numeric",
  minute: "2-digit",
  second: "2-digit",
});

export function needsInput({ state, status }: Terminal): boolean {
  return state === "running" && status.state === "needs_input";
}

/** The one that has waited longest comes first. */
export function asking(scene: Scene): Terminal[] {
  return [...scene.terminals.values()]
    .filter(needsInput)
    .sort((a, b) => a.status.since.localeCompare(b.status.since));
}

/** The status of a terminal that runs and answers; of any other, its state. */
export function statusVerdict(terminal: Terminal): Verdict {
  const verdict = terminalVerdict(terminal);
  const { state, source, since, failed } = terminal.status;
  const known = failed ? FAILED : STATES[state];
  if (verdict.tone !== "good" || !known) return verdict;
  return { ...known, detail: `since ${CLOCK.format(new Date(since))}, by ${SOURCES[source]}` };
}

export function statusMessage({ status }: Terminal): string | null {
  return status.message === null ? null : visible(status.message);
}

/** For a tab: the verdict that most deserves a look. */
export function foremost(verdicts: readonly Verdict[]): Verdict | undefined {
  const order = ["asks", "bad", "warn", "works"];
  return order.flatMap((tone) => verdicts.filter((one) => one.tone === tone))[0] ?? verdicts[0];
}
