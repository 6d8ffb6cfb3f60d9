// A name for an agent, its worktree and its branch, made from its task.

/** Enough to tell tasks apart, and short enough for a row of the sidebar. */
const MOST_WORDS = 4;
const MOST_LETTERS = 32;
const FILLERS = new Set("a an and for in is it of on please that the this to with".split(" "));

/** It has only what every branch and folder may have, and is none of `taken`. */
export function suggestName(task: string, taken: ReadonlySet<string>): string {
  const plain = task
    .normalize("NFKD")
    .replace(/[\p{M}'’]/gu, "")
    .toLowerCase();
  const words = (plain.match(/[a-z0-9]+/g) ?? []).filter((word) => !FILLERS.has(word));
  const stem =
    words.slice(0, MOST_WORDS).join("-").slice(0, MOST_LETTERS).replace(/-$/, "") || "agent";
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem}-${number}`;
  return name;
}
