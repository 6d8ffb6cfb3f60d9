// A worktree's changed files and their diff.
import { CircleCheck, FileDiff } from "lucide-preact";
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { ChangedFile, FileChange, Worktree } from "../../generated/protocol";
import { parsePatch, type PatchFile } from "../../model/patch";
import { count, visible, visibleLines } from "../../model/wording";
import { Choice, Empty, Problem } from "../parts/controls";
import { Loading } from "../parts/loading";
import { moveFocus } from "../parts/menu";
import { useCall } from "../parts/use-call";

/** An agent is most likely still editing. */
const REFRESH_MS = 3000;
/** More rows than this make the page slow, and nobody reads them in one go. */
const SHOWN_LINES = 4000;

const LETTERS: Record<FileChange, string> = {
  added: "A",
  modified: "M",
  deleted: "D",
  renamed: "R",
  type_changed: "T",
  conflicted: "!",
  untracked: "U",
};
const SIGNS = { added: "+", removed: "−", context: "", hunk: "", note: "" } as const;

export function Changes({ worktree }: { worktree: Worktree }): JSX.Element {
  const [scope, setScope] = useState<"uncommitted" | "branch">("uncommitted");
  const [path, setPath] = useState<string>();
  const status = useCall("git.status", { worktree: worktree.id }, REFRESH_MS);
  const { comparedTo, ahead, behind, files: changed = [], total = 0 } = status.value ?? {};
  const base = (scope === "branch" && comparedTo) || undefined;
  const whole = useCall("git.diff", { worktree: worktree.id, base }, REFRESH_MS);
  const files = useMemo(() => parsePatch(whole.value?.patch ?? ""), [whole.value?.patch]);
  const marks = new Map(changed.map((file) => [file.path, file]));
  const paths = [...new Set([...files.map((file) => file.path), ...marks.keys()])].sort();
  const chosen = path !== undefined && paths.includes(path) ? path : undefined;
  const problem = status.problem ?? whole.problem;

  return (
    <div class="changes">
      <div class="changes-head">
        <span class="grow muted">
          {status.value && `${count(total, "uncommitted file")}`}
          {comparedTo && ` · ${ahead} ahead of ${visible(comparedTo)}, ${behind} behind`}
        </span>
        {comparedTo && (
          <Choice
            label="Show"
            value={scope}
            options={[
              ["uncommitted", "Uncommitted"],
              ["branch", "Whole branch"],
            ]}
            onChange={setScope}
          />
        )}
      </div>
      <Problem>{problem}</Problem>
      {!problem && !whole.value && <Loading what="the diff" />}
      {whole.value && paths.length === 0 && (
        <Empty icon={CircleCheck} title="No changes">
          <p>
            {ahead && !base
              ? "Everything is committed. Choose “Whole branch” to see the commits' changes."
              : "Edits in this worktree show here as they are made."}
          </p>
        </Empty>
      )}
      {whole.value && paths.length > 0 && (
        <div class="changes-body">
          <nav
            class="files"
            aria-label="Changed files"
            onKeyDown={(event) => moveFocus(event, ".row")}
          >
            <button
              class="row"
              aria-current={chosen === undefined || undefined}
              onClick={() => setPath(undefined)}
            >
              <FileDiff /> <span class="name">All files</span>
            </button>
            {paths.map((name) => (
              <FileRow
                key={name}
                path={name}
                change={marks.get(name)}
                current={name === chosen}
                choose={() => setPath(name)}
              />
            ))}
            {total > changed.length && <p class="hint">and {total - changed.length} more</p>}
          </nav>
          {chosen === undefined ? (
            <Patch files={files} truncated={whole.value.truncated} />
          ) : (
            <OneFile key={chosen} worktree={worktree.id} path={chosen} base={base} />
          )}
        </div>
      )}
    </div>
  );
}

interface FileRowProps {
  path: string;
  change?: ChangedFile;
  current: boolean;
  choose(): void;
}

function FileRow({ path, change, current, choose }: FileRowProps): JSX.Element {
  const kind = change?.staged ?? change?.unstaged;
  const cut = path.lastIndexOf("/", path.length - 2) + 1;
  return (
    <button class="row" title={visible(path)} aria-current={current || undefined} onClick={choose}>
      <span class={`letter is-${kind}`} role="img" aria-label={kind ?? "committed"}>
        {kind ? LETTERS[kind] : "·"}
      </span>
      <span class="name clip">{visible(path.slice(cut))}</span>
      <span class="detail clip">{visible(path.slice(0, Math.max(0, cut - 1)))}</span>
    </button>
  );
}

function OneFile(params: { worktree: string; path: string; base?: string }): JSX.Element {
  const { value, problem } = useCall("git.diff", params, REFRESH_MS);
  const files = useMemo(() => parsePatch(value?.patch ?? ""), [value?.patch]);
  if (problem)
    return (
      <div class="patch">
        <Problem>{problem}</Problem>
      </div>
    );
  return value ? <Patch files={files} truncated={value.truncated} /> : <Loading what="the diff" />;
}

function Patch({ files, truncated }: { files: PatchFile[]; truncated: boolean }): JSX.Element {
  return useMemo(() => {
    let room = SHOWN_LINES;
    const shown = files.flatMap((file) => {
      const lines = file.lines.slice(0, Math.max(0, room));
      const fits = room > 0;
      room -= file.lines.length + 1;
      return fits ? { ...file, lines } : [];
    });
    return (
      <div class="patch" role="region" aria-label="Diff" tabIndex={0}>
        {shown.map(({ path, added, removed, lines }) => (
          <section>
            <h2>
              <span class="grow">{visible(path)}</span>
              <span class="is-added">+{added}</span>
              <span class="is-deleted">−{removed}</span>
            </h2>
            {lines.map(({ kind, text, before, after }) => (
              <div class={`diff-line ${kind}`}>
                <span>{before}</span>
                <span>{after}</span>
                <span>{SIGNS[kind]}</span>
                <code>{visibleLines(text)}</code>
              </div>
            ))}
          </section>
        ))}
        {(truncated || room < -1) && (
          <p class="caution">
            This diff is too long to show in full.{" "}
            {files.length > 1
              ? "Choose one file to see it alone."
              : "Use git diff in a terminal for the rest."}
          </p>
        )}
      </div>
    );
  }, [files, truncated]);
}
