// The lines of one file's patch, unified or side by side, with the comments under their lines.
import { Fragment, type JSX } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import type { DiffFile, ReviewComment } from "../../generated/protocol";
import { Lazy } from "../../model/lazy";
import { type PatchLine, sideBySide } from "../../model/patch";
import type { Lines } from "../../model/review";
import { visibleLines } from "../../model/wording";
import { useApp } from "../app";
import { CommentCard, CommentForm } from "./comments";
import { useReview } from "./context";
import type { Token } from "./highlight";

type Side = "before" | "after";

const SIGNS = { added: "+", removed: "−", context: "", hunk: "", note: "" } as const;
const highlighter = new Lazy(() => import("./highlight"));

export function DiffLines({ file, lines }: { file: DiffFile; lines: PatchLine[] }): JSX.Element {
  const { review, asked, from, comments } = useReview();
  const { draft, isSplit } = review.position.value;
  const isNarrow = useApp().shared.narrow.value;
  const hasTwoSides = !!isSplit && !isNarrow;
  const colours = highlighter.value;
  const tokens = useMemo(() => colour(file.path, lines, colours), [lines, colours]);
  const sources = {
    before: { path: file.from ?? file.path, commit: from },
    after: { path: file.path, commit: asked.commit },
  };

  // An agent may edit the file while a comment is being written.
  useEffect(() => {
    if (!draft || !isIn(draft, sources.after)) return;
    const shifts = lines.flatMap(({ after, text }) =>
      after && text === draft.code ? after - draft.line : [],
    );
    const [shift] = shifts.toSorted((a, b) => Math.abs(a) - Math.abs(b));
    if (shift)
      review.move({
        draft: { ...draft, line: draft.line + shift, endLine: draft.endLine + shift },
      });
  }, [lines]);

  const rows = useMemo(() => {
    const comment = (side: Side, number: number, code: string, hasShift: boolean): void => {
      const open = review.position.peek().draft;
      const isBelow = open && isIn(open, sources[side]) && number > open.line;
      const start =
        isBelow && (hasShift || isNarrow) ? open : { ...sources[side], line: number, code };
      review.move({ draft: { ...start, endLine: number } });
    };
    const cell = (line: PatchLine | undefined, sides: Side[]): JSX.Element => (
      <div class={`diff-line ${line?.kind ?? "note"}`}>
        {sides.map((side) => {
          const number = line?.[side];
          // A line that has stayed is commented on as a line of the new file.
          const isTarget = number !== undefined && (side === "after" || line?.kind === "removed");
          return isTarget ? (
            <button
              aria-label={`Comment on ${side === "before" ? "removed " : ""}line ${number}`}
              onClick={(event) => comment(side, number, line?.text ?? "", event.shiftKey)}
            >
              {number}
            </button>
          ) : (
            <span>{number}</span>
          );
        })}
        <span>{line && SIGNS[line.kind]}</span>
        <code>
          {line &&
            (tokens
              .get(line)
              ?.map(({ text, kind }) => (kind ? <span class={kind}>{text}</span> : text)) ??
              visibleLines(line.text))}
        </code>
      </div>
    );
    const pairs = hasTwoSides ? sideBySide(lines) : lines.map((line) => [line, line] as const);
    return pairs.map(([left, right]) => ({
      before: left?.kind === "removed" ? left.before : undefined,
      after: right?.after,
      element:
        hasTwoSides && left?.kind !== "hunk" && left?.kind !== "note" ? (
          <div class="diff-pair">
            {cell(left, ["before"])}
            {cell(right, ["after"])}
          </div>
        ) : (
          cell(left, ["before", "after"])
        ),
    }));
  }, [lines, tokens, hasTwoSides, isNarrow, from]);

  const sideOf = (about: Lines | ReviewComment): Side | undefined =>
    (["after", "before"] as const).find((side) => isIn(about, sources[side]));
  /** The row that ends some lines of this file; -1 if the patch does not show it. */
  const rowOf = (about: Lines | ReviewComment): number | undefined => {
    const side = sideOf(about);
    if (side) return rows.findIndex((row) => row[side] === about.endLine);
    // It is about another version of the file.
    return about.path === file.path || about.path === file.from ? -1 : undefined;
  };
  const extras = new Map<number | undefined, JSX.Element[]>();
  const put = (row: number | undefined, element: JSX.Element): void =>
    void extras.set(row, [...(extras.get(row) ?? []), element]);
  for (const comment of comments)
    put(rowOf(comment), <CommentCard key={comment.id} comment={comment} />);
  if (draft) put(rowOf(draft), <CommentForm key="draft" draft={draft} />);
  return (
    <>
      {rows.map(({ element }, index) => (
        <Fragment key={index}>
          {element}
          {extras.get(index)}
        </Fragment>
      ))}
      {extras.get(-1)}
    </>
  );
}

function isIn(about: Lines | ReviewComment, source: { path: string; commit?: string }): boolean {
  return about.path === source.path && (about.commit ?? undefined) === source.commit;
}

/** Each side of each hunk is coloured as one text, so that a string or a comment can span lines. */
function colour(
  path: string,
  lines: PatchLine[],
  module: typeof highlighter.value,
): Map<PatchLine, Token[]> {
  const hunks: PatchLine[][] = [[]];
  for (const line of lines) {
    if (line.kind === "hunk") hunks.push([]);
    else hunks.at(-1)?.push(line);
  }
  const tokens = new Map<PatchLine, Token[]>();
  for (const hunk of hunks) {
    for (const side of ["before", "after"] as const) {
      const own = hunk.filter((line) => line[side] !== undefined);
      const rows = module?.highlight(
        path,
        own.map(({ text }) => visibleLines(text)),
      );
      for (const [index, line] of own.entries()) if (rows?.[index]) tokens.set(line, rows[index]);
    }
  }
  return tokens;
}
