// The review of a worktree: its changed files first, and each file's diff when it comes into view.
import { CircleCheck } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Changes as Status, Worktree } from "../../generated/protocol";
import { forgetReviews, Review } from "../../model/review";
import { count, visible } from "../../model/wording";
import { useApp } from "../app";
import { Choice, Empty, Problem } from "../parts/controls";
import { Loading } from "../parts/loading";
import { useCall } from "../parts/use-call";
import { Actions } from "./actions";
import { ReviewContext } from "./context";
import { FileDiff } from "./file-diff";
import { FileList } from "./file-list";
import styles from "./review.lazy.css";
import { Standing } from "./standing";

/** An agent is most likely still editing. */
const REFRESH_MS = 3000;
/** About 30 KB of list. The reader can ask for four times as many, again and again. */
const FIRST_FILES = 250;
const MOST_FILES = 100_000;

const sheet = new CSSStyleSheet();
sheet.replaceSync(styles);
document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];

export function Changes({ worktree }: { worktree: Worktree }): JSX.Element {
  const app = useApp();
  const { id, scan } = worktree;
  const review = useMemo(() => new Review(id, app.device, app.visit), [id]);
  useEffect(() => {
    const { worktrees } = app.store.scene.peek();
    forgetReviews(app.device, (other) => worktrees.has(other));
  }, []);
  const position = review.position.value;
  // Chosen once, or the agent's next edit or commit would change the view under the reader.
  const [firstScope] = useState(scan?.ahead && !scan.changedFiles ? "branch" : "uncommitted");
  const { scope = firstScope, limit = FIRST_FILES } = position;
  useEffect(() => void (position.draft && review.move({ scope })), [!position.draft]);
  const isCommit = scope !== "branch" && scope !== "uncommitted";
  const asked = {
    worktree: id,
    branch: scope === "branch" || undefined,
    commit: isCommit ? scope : undefined,
  };

  const status = useCall("git.status", { worktree: id }, REFRESH_MS);
  const changes = useCall("git.changes", { ...asked, limit }, REFRESH_MS);
  const comments = useCall("review.list", { worktree: id }, REFRESH_MS);
  const refresh = (): void => [status, changes, comments].forEach((call) => call.refresh());
  const list = useLatest(changes.value, scope);
  const notes = useLatest(comments.value, id);
  const commits = useLatest(isCommit ? null : (list?.commits ?? null), id) ?? [];
  const chosen = list?.files.filter((file) => file.path === position.path) ?? [];
  const problem = status.problem ?? changes.problem ?? comments.problem;
  const uncommitted = useMemo(
    () => new Map(status.value?.files.map((file) => [file.path, file])),
    [status.value],
  );
  const context = {
    worktree,
    review,
    asked,
    from: list?.from ?? "",
    comments: notes?.comments ?? [],
    uncommitted,
    refresh,
  };
  const show = (next: string): void => review.move({ scope: next, path: undefined });

  return (
    <ReviewContext.Provider value={context}>
      <div class="changes">
        <div class="changes-head">
          <span class="grow muted">{status.value && summary(status.value)}</span>
          {(status.value?.comparedTo || isCommit) && (
            <Choice
              label="Show"
              value={scope}
              options={[
                ["uncommitted", "Uncommitted"],
                ["branch", "Whole branch"],
              ]}
              onChange={show}
            />
          )}
          {!app.shared.narrow.value && (
            <Choice
              label="Layout"
              value={position.isSplit ? "split" : "unified"}
              options={[
                ["unified", "Unified"],
                ["split", "Side by side"],
              ]}
              onChange={(layout) => review.move({ isSplit: layout === "split" })}
            />
          )}
          {status.value && <Actions status={status.value} />}
        </div>
        <Standing status={status.value} />
        <Problem>{problem}</Problem>
        {!problem && !list && <Loading what="the list of files" />}
        {list?.total === 0 && (
          <Empty icon={CircleCheck} title="No changes">
            <p>
              {status.value?.ahead && scope === "uncommitted"
                ? "Everything is committed. Choose “Whole branch” to see the commits' changes."
                : "Edits in this worktree show here as they are made."}
            </p>
          </Empty>
        )}
        {list && list.total > 0 && (
          <div class="changes-body">
            <FileList
              list={list}
              commits={commits}
              chosen={chosen[0]?.path}
              showCommit={show}
              showMore={
                limit < MOST_FILES
                  ? () => review.move({ limit: Math.min(limit * 4, MOST_FILES) })
                  : undefined
              }
            />
            <div
              class="patch"
              role="region"
              aria-label="Diff"
              tabIndex={0}
              key={`${scope} ${chosen[0]?.path}`}
            >
              {(chosen.length > 0 ? chosen : list.files).map((file) => (
                <FileDiff key={`${file.change === "deleted"} ${file.path}`} file={file} />
              ))}
              {list.truncated && chosen.length === 0 && (
                <p class="hint">The list of files has {list.total - list.files.length} more.</p>
              )}
            </div>
          </div>
        )}
      </div>
    </ReviewContext.Provider>
  );
}

/** The last value about this subject, which stays through a failed poll or a longer list's wait. */
function useLatest<T>(value: T | null, subject: string): T | null {
  const latest = useRef({ value, subject });
  if (value !== null || latest.current.subject !== subject) latest.current = { value, subject };
  return latest.current.value;
}

function summary({ total, comparedTo, ahead, behind, upstream }: Status): string {
  const parts = [count(total, "uncommitted file")];
  if (comparedTo) parts.push(`${ahead} ahead of ${visible(comparedTo)}, ${behind} behind`);
  if (upstream && upstream.name !== comparedTo)
    parts.push(`${upstream.ahead} ahead of ${visible(upstream.name)}, ${upstream.behind} behind`);
  return parts.join(" · ");
}
