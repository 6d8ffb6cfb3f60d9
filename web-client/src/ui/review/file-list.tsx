// The files of a diff, and the commits of the branch.
import { Check, FileDiff, GitCommitHorizontal } from "lucide-preact";
import type { JSX } from "preact";
import type { ChangeList, CommitSummary, DiffFile, FileChange } from "../../generated/protocol";
import { count, visible } from "../../model/wording";
import { moveFocus } from "../parts/menu";
import { useReview } from "./context";

const LETTERS: Record<FileChange, string> = {
  added: "A",
  modified: "M",
  deleted: "D",
  renamed: "R",
  type_changed: "T",
  conflicted: "!",
  untracked: "U",
};

interface FileListProps {
  list: ChangeList;
  commits: CommitSummary[];
  chosen?: string;
  showCommit(id: string): void;
  showMore?(): void;
}

export function FileList({
  list,
  commits,
  chosen,
  showCommit,
  showMore,
}: FileListProps): JSX.Element {
  const { review, asked } = useReview();
  const viewed = list.files.filter((file) => review.isViewed(file)).length;
  return (
    <nav class="files" aria-label="Changed files" onKeyDown={(event) => moveFocus(event, ".row")}>
      {asked.commit && <p class="hint">Commit {asked.commit.slice(0, 10)}</p>}
      <button
        class="row"
        aria-current={chosen === undefined || undefined}
        onClick={() => review.move({ path: undefined })}
      >
        <FileDiff /> <span class="name grow">All {count(list.total, "file")}</span>
        <span class="figures">
          {viewed > 0 && <span>{viewed} viewed</span>}
          <span class="is-added">+{list.added}</span>
          <span class="is-deleted">−{list.removed}</span>
        </span>
      </button>
      {list.files.map((file) => (
        <FileRow key={`${file.change} ${file.path}`} file={file} current={file.path === chosen} />
      ))}
      {list.truncated && showMore && (
        <button class="row" onClick={showMore}>
          Show more of the other {list.total - list.files.length}
        </button>
      )}
      {commits.length > 0 && <p class="hint">Commits</p>}
      {commits.map(({ id, subject, author, at }) => (
        <button
          key={id}
          class="row"
          title={`${visible(author)}, ${new Date(at).toLocaleString()}`}
          aria-current={id === asked.commit || undefined}
          onClick={() => showCommit(id)}
        >
          <GitCommitHorizontal /> <span class="name clip">{visible(subject)}</span>
        </button>
      ))}
    </nav>
  );
}

function FileRow({ file, current }: { file: DiffFile; current: boolean }): JSX.Element {
  const { review, uncommitted } = useReview();
  const { path } = file;
  const kind = uncommitted.get(path)?.unstaged === "conflicted" ? "conflicted" : file.change;
  const cut = path.lastIndexOf("/") + 1;
  return (
    <button
      class="row"
      title={visible(path)}
      aria-current={current || undefined}
      onClick={() => review.move({ path })}
    >
      <span class={`letter is-${kind}`} role="img" aria-label={kind}>
        {LETTERS[kind]}
      </span>
      <span class="name clip">{visible(path.slice(cut))}</span>
      <span class="detail clip grow">{visible(path.slice(0, Math.max(0, cut - 1)))}</span>
      {review.isViewed(file) && <Check role="img" aria-label="viewed" aria-hidden={false} />}
    </button>
  );
}
