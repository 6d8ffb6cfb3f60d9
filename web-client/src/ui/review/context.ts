// What the parts of a review share.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { ChangedFile, GitDiff, ReviewComment, Worktree } from "../../generated/protocol";
import type { Review } from "../../model/review";

export interface ReviewState {
  worktree: Worktree;
  review: Review;
  /** The diff that is shown, and the commit that it starts from. */
  asked: GitDiff;
  from: string;
  comments: ReviewComment[];
  /** By path. */
  uncommitted: Map<string, ChangedFile>;
  /** Asks the server again, after a change of this page's own. */
  refresh(): void;
}

export const ReviewContext = createContext<ReviewState | null>(null);

export function useReview(): ReviewState {
  const state = useContext(ReviewContext);
  if (!state) throw new Error("a part of a review was rendered outside it");
  return state;
}
