// What closing a terminal would end, as the server sees it at this moment.
import type { Terminal } from "../generated/protocol";
import { hasCode } from "../link/error";
import type { Link } from "../link/link";
import { visible } from "./wording";

/** Keys that a terminal has not taken in this time wait for a link or a program that is stuck. */
const INPUT_TIMEOUT_MS = 2000;

/** A terminal that is not to be closed without asking. */
export interface BusyTerminal {
  terminal: Terminal;
  /** The commands that run in it. Null if the server could not say. */
  jobs: string[] | null;
}

/** What is typed into terminals, and has yet to reach them. */
interface PendingInput {
  inputTaken(id: string, timeoutMs: number): Promise<boolean>;
}

/** Whether there can be anything in it to end. */
export function mayBeBusy({ state }: Terminal): boolean {
  return state === "starting" || state === "running";
}

/** Null for a terminal that can be closed at once. An agent never can. It does not reject. */
export async function checkBusy(
  link: Link,
  input: PendingInput,
  terminal: Terminal,
): Promise<BusyTerminal | null> {
  const { id, agent, command, state } = terminal;
  const unknown = { terminal, jobs: null };
  if (state === "starting")
    return command.length > 0 ? { terminal, jobs: [visible(command.join(" "))] } : null;
  if (!link.connection) return unknown;
  try {
    // The Enter that starts a job may still be on its way.
    const taken = await input.inputTaken(id, INPUT_TIMEOUT_MS);
    const { jobs } = await link.call("terminal.jobs", { id });
    if (jobs.length > 0 || agent)
      return { terminal, jobs: jobs.map((job) => visible(job.command)) };
    return taken ? null : unknown;
  } catch (error) {
    return hasCode(error, "not_found") ? null : unknown;
  }
}
