// A call that failed, and the server's words for it as the page says them.
import type { ErrorCode } from "../generated/protocol";

export interface ErrorObject {
  message: string;
  data?: { code?: ErrorCode; hint?: string };
}

export class CallError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }

  static fromWire({ message, data }: ErrorObject): CallError {
    const hint = data?.hint && withoutCommandLine(withControls(data.hint));
    return new CallError(data?.code ?? "internal", message, hint);
  }

  static disconnected(): CallError {
    return new CallError(
      "disconnected",
      "there is no connection to the server",
      "try again once it is back",
    );
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof CallError && codes.includes(error.code);
}

/** An error as one or two sentences. The server's messages are clauses in lower case. */
export function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const hint = error instanceof CallError ? error.hint : undefined;
  return [error.message, hint].flatMap((clause) => (clause ? sentence(clause) : [])).join(" ");
}

/** A clause of the server's as a sentence, with names for its ids and local times. */
export function sentence(clause: string): string {
  const text = withControls(clause).replace(ID, named).replace(TIMESTAMP, localTime);
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

export function localTime(timestamp: string): string {
  return new Date(timestamp).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

/** The server's hints are written for the CLI. These are the page's own ways to do the same. */
const CONTROLS: readonly [RegExp, string][] = [
  [/read them with `berth repo hooks.*/, "read them, and tick “Trust these hooks”"],
  [/until `berth repo trust`/, "until the hooks are trusted"],
  [/pass --allow-failed-hook or --no-hooks/, "tick “Skip its archive hook”"],
  [/pass --fetch/, "tick “Fetch from the remotes first”"],
  [/with --base/, "in “Start from”"],
  [/with --into/, "in “Into”"],
  [/pass --message/, "write a message"],
  [/pass --force if/, "tick “Replace commits there” if"],
  [/run `berth worktree sync.*/, "continue"],
  [/see what it holds.*/, "remove that worktree first"],
  [/, or wait for room.*/, " to make room"],
  [/end it with `berth terminal close \w+`/, "close it"],
  [/with `berth agent resume \w+`/, "with Resume"],
  [/`berth terminal restart \w+`/, "Restart"],
  [/with `berth terminal send`, or /, ""],
  [/ with --agent:/, " of"],
  // An agent's id, after its name.
  [/(?<="), t_\w{10},/, ""],
];

function withControls(text: string): string {
  return CONTROLS.reduce((words, [cli, page]) => words.replace(cli, page), text);
}

/** Leaves out each clause that still names a flag or a command, unless only a shell can do it. */
function withoutCommandLine(hint: string): string {
  const isForCli = (clause: string): boolean =>
    /`berth | --[a-z]/.test(clause.replace(/`(git|gh|berth (token|doctor))\b.*?`/g, ""));
  const clauses = hint.split(/(?=[,;:] )/).filter((clause) => !isForCli(clause));
  return clauses.join("").replace(/^[,;:] (or |and )?/, "");
}

const TIMESTAMP = /\b\d{4}-\d\d-\d\dT[\d:.]{8,}Z/g;
/** An id with the words that introduce it. One in a path or in quotes is somebody's own text. */
const ID =
  /(?:\b(no |the |its )?(?:terminal|worktree|repository|tab|token) )?(?<![^ (])(t|w|r|tab|k)_[\da-z]{10}(?![\w/-])/g;
const KINDS: Record<string, string> = { t: "terminal", w: "worktree", r: "repository", k: "token" };

let nameOf = (_id: string): string | undefined => undefined;

/** Sets how an id is looked up. The link knows no names, and errors are worded all over the page. */
export function nameIdsWith(lookUp: typeof nameOf): void {
  nameOf = lookUp;
}

function named(words: string, article: string | undefined, prefix: string): string {
  const id = words.slice(words.lastIndexOf(" ") + 1);
  const name = nameOf(id);
  if (name) return words.replace(id, () => `“${name}”`);
  return `${article === "no " ? "no such" : "that"} ${KINDS[prefix] ?? prefix}`;
}
