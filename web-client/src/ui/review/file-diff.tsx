// One file of a review: its heading, and its patch once that is about to be seen.
import { Minus, Plus, Undo2 } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { DiffFile } from "../../generated/protocol";
import { parsePatch } from "../../model/patch";
import { visible } from "../../model/wording";
import { useApp } from "../app";
import { Check, IconButton, Problem } from "../parts/controls";
import { Loading } from "../parts/loading";
import { useCall } from "../parts/use-call";
import { useReview } from "./context";
import { DiffLines } from "./lines";
import { Discard } from "./operations";

/** As in the styles. A file that is not loaded yet takes about the room that it will need. */
const LINE_PIXELS = 20;
/** The lines that are shown at first, and that each click adds. More would make the page slow. */
const SHOWN_LINES = 2000;

export function FileDiff({ file }: { file: DiffFile }): JSX.Element {
  const { review } = useReview();
  const isNarrow = useApp().shared.narrow.value;
  const section = useRef<HTMLElement>(null);
  const [isNear, setNear] = useState(false);
  useEffect(() => {
    const element = section.current;
    if (isNear || !element) return undefined;
    const observer = new IntersectionObserver(
      (entries) => setNear(entries.some((entry) => entry.isIntersecting)),
      {
        root: element.closest(isNarrow ? ".changes" : ".patch"),
        rootMargin: "600px",
      },
    );
    observer.observe(element);
    return () => observer.disconnect();
  }, [isNear, isNarrow]);
  /** While set, the patch on screen is not the version that a mark would name. */
  const isOutdated = useRef(false);
  const isViewed = review.isViewed(file);
  const lines = Math.min((file.added ?? 0) + (file.removed ?? 0) + 6, SHOWN_LINES);
  return (
    <section ref={section}>
      <header>
        <h2 class="grow">{visible(file.path)}</h2>
        {file.added !== null && <span class="is-added">+{file.added}</span>}
        {file.removed !== null && <span class="is-deleted">−{file.removed}</span>}
        {isNear && <FileActions file={file} />}
        <Check
          label="Viewed"
          value={isViewed}
          onChange={(value) => review.setViewed(file, value && !isOutdated.current)}
        />
      </header>
      {!isViewed &&
        (isNear ? (
          <Patch file={file} isOutdated={isOutdated} height={lines * LINE_PIXELS} />
        ) : (
          <div style={{ height: `${lines * LINE_PIXELS}px` }} />
        ))}
    </section>
  );
}

function FileActions({ file }: { file: DiffFile }): JSX.Element | null {
  const app = useApp();
  const { worktree, uncommitted, asked, refresh } = useReview();
  const change = uncommitted.get(file.path);
  if (!change || asked.commit) return null;
  // A file's old name goes with it, unless another file has taken that name.
  const paths =
    change.from && !uncommitted.has(change.from) ? [change.path, change.from] : [change.path];
  const unstage = change.unstaged === null;
  const stage = (): void => {
    const call = app.link.callWithRetry("git.stage", { worktree: worktree.id, paths, unstage });
    app.attempt("The index was not changed.", call.finally(refresh));
  };
  const name = visible(file.path);
  return (
    <>
      {change.staged && <span class="badge">{unstage ? "Staged" : "Partly staged"}</span>}
      <IconButton
        icon={unstage ? Minus : Plus}
        label={`${unstage ? "Unstage" : "Stage"} ${name}`}
        onClick={stage}
      />
      <IconButton
        icon={Undo2}
        label={`Discard the changes in ${name}`}
        onClick={() =>
          (app.dialog.value = <Discard worktree={worktree} paths={paths} refresh={refresh} />)
        }
      />
    </>
  );
}

interface PatchProps {
  file: DiffFile;
  height: number;
  isOutdated: { current: boolean };
}

function Patch({ file, height, isOutdated }: PatchProps): JSX.Element {
  const { asked } = useReview();
  const { value, problem, isWaiting, refresh } = useCall("git.diff", { ...asked, path: file.path });
  const loaded = useRef(file.version);
  useEffect(() => {
    if (loaded.current !== file.version) refresh();
    loaded.current = file.version;
  }, [file.version]);
  isOutdated.current = value !== null && (isWaiting || loaded.current !== file.version);
  const [shown, setShown] = useState(SHOWN_LINES);
  const lines = useMemo(() => {
    // A folder that has taken the file's place comes along, and has sections of its own.
    const own = parsePatch(value?.patch ?? "").filter(
      ({ path }) => !path.startsWith(`${file.path}/`),
    );
    // A file that is deleted in the index and still on disk is listed twice, once for each part.
    const [start, end] =
      file.change === "untracked" ? [-1] : file.change === "deleted" ? [0, 1] : [];
    return own.slice(start, end).flatMap((part) => part.lines);
  }, [value?.patch, file.change]);
  const first = useMemo(() => lines.slice(0, shown), [lines, shown]);
  if (problem)
    return (
      <Problem>
        {problem}{" "}
        <button class="button" onClick={refresh}>
          Try again
        </button>
      </Problem>
    );
  if (!value)
    return (
      <div class="waiting" style={{ minHeight: `${height}px` }}>
        <Loading what="the diff" />
      </div>
    );
  return (
    <>
      <DiffLines file={file} lines={first} />
      {lines.length > shown && (
        <button class="button more" onClick={() => setShown(shown + SHOWN_LINES)}>
          Show more of the other {lines.length - shown} lines
        </button>
      )}
      {value.truncated && lines.length <= shown && (
        <p class="caution">
          This file's diff is cut at 2 MiB. Use git diff in a terminal for the rest.
        </p>
      )}
    </>
  );
}
