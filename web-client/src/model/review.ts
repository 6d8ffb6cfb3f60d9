// Where a reader is in a worktree's review, and which files they have marked as viewed.
import { signal } from "@preact/signals-core";
import type { DiffFile } from "../generated/protocol";
import { type KeyValueStore, readObject } from "./key-value-store";

/** The marks of one worktree. Beyond this many, the oldest are forgotten. */
const MARKS = 10_000;

/** The lines that a comment is, or is to be, about. */
export interface Lines {
  path: string;
  line: number;
  endLine: number;
  /** For lines that are not those of the working file: the commit that has them. */
  commit?: string;
}

/** The lines of the comment that is being written. */
export interface Draft extends Lines {
  /** The text of the first, by which they are found again if the file is edited meanwhile. */
  code: string;
}

export interface Position {
  /** `uncommitted`, `branch`, or the id of a commit. Unset until the reader has chosen. */
  scope?: string;
  /** The one file that is shown. */
  path?: string;
  isSplit?: boolean;
  /** How many files the list has room for. */
  limit?: number;
  draft?: Draft;
}

export class Review {
  readonly position = signal<Position>({});
  /** Apart from the position, so that a key draws nothing but its box again. */
  readonly draftText = signal("");
  private readonly marks = signal<ReadonlySet<string>>(new Set());
  private readonly name: string;

  /** The position lasts as long as the browser's tab, and the marks as long as the worktree. */
  constructor(
    worktree: string,
    private readonly device: KeyValueStore,
    private readonly visit: KeyValueStore,
  ) {
    this.name = `review:${worktree}`;
    this.position.value = readObject(visit, this.name);
    this.draftText.value = visit.get(`${this.name}:text`) ?? "";
    this.marks.value = new Set(Object.keys(readObject(device, this.name)));
  }

  move(change: Position): void {
    this.position.value = { ...this.position.peek(), ...change };
    this.visit.set(this.name, JSON.stringify(this.position.peek()));
  }

  type(text: string): void {
    this.draftText.value = text;
    this.visit.set(`${this.name}:text`, text);
  }

  /** A mark names one version of a file, so it lapses when the file changes. */
  isViewed(file: DiffFile): boolean {
    return this.marks.value.has(markOf(file));
  }

  setViewed(file: DiffFile, isViewed: boolean): void {
    // From the store, which another tab may have added to.
    const marks = new Set(Object.keys(readObject(this.device, this.name)));
    if (isViewed) marks.add(markOf(file));
    else marks.delete(markOf(file));
    const kept = [...marks].slice(-MARKS);
    this.marks.value = new Set(kept);
    this.device.set(this.name, JSON.stringify(Object.fromEntries(kept.map((mark) => [mark, 1]))));
  }
}

function markOf({ version, path }: DiffFile): string {
  return `${version} ${path}`;
}

/** Deletes what is stored of the reviews of worktrees that no longer exist. */
export function forgetReviews(store: KeyValueStore, exists: (worktree: string) => boolean): void {
  for (const name of store.names())
    if (name.startsWith("review:") && !exists(name.slice("review:".length))) store.delete(name);
}
