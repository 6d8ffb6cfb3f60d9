// What can be done with a terminal that holds a coding agent.
import type { Terminal } from "../generated/protocol";

export function isAsleep({ state, exit }: Terminal): boolean {
  return state === "ended" && exit?.cause === "asleep";
}

/** Whether it has ended, and left a conversation to continue. */
export function canResume({ state, session }: Terminal): boolean {
  return state === "ended" && !!session;
}

/** Whether it holds an agent that a message would reach, or wake. */
export function takesMessages(terminal: Terminal): boolean {
  const { profile, agent, state } = terminal;
  return !!(profile ?? agent) && (state === "running" || isAsleep(terminal));
}
