// The buttons of a review. Those that would do nothing are left out.
import type { JSX } from "preact";
import type { Changes } from "../../generated/protocol";
import { count } from "../../model/wording";
import { useApp } from "../app";
import { SendComments } from "./comments";
import { useReview } from "./context";
import { Commit, Land, OpenPullRequest, type OperationForm, Push, Sync } from "./operations";

interface OpenerProps {
  label: string;
  form: OperationForm;
  status: Changes;
  primary?: boolean;
}

/** A button that opens the dialog of an operation. */
export function Opener({ label, form: Form, status, primary }: OpenerProps): JSX.Element {
  const app = useApp();
  const { worktree, refresh } = useReview();
  const open = (): void =>
    void (app.dialog.value = <Form worktree={worktree} status={status} refresh={refresh} />);
  return (
    <button class={primary ? "button primary" : "button"} onClick={open}>
      {label}
    </button>
  );
}

export function Actions({ status }: { status: Changes }): JSX.Element {
  const app = useApp();
  const { worktree, comments, refresh } = useReview();
  const { total, ahead, comparedTo, upstream, branch, unfinished } = status;
  const unsent = comments.filter((comment) => !comment.sent).length;
  const isSettled = branch !== null && unfinished === null;
  const hasBase = isSettled && comparedTo !== null && !worktree.main;
  const hasRequest = ["open", "draft"].includes(worktree.pullRequest?.state ?? "");
  return (
    <div class="review-actions">
      {comments.length > 0 && (
        <button
          class={unsent > 0 ? "button primary" : "button"}
          onClick={() =>
            (app.dialog.value = <SendComments worktree={worktree} refresh={refresh} />)
          }
        >
          {unsent > 0
            ? `Send ${count(unsent, "comment")}…`
            : `${count(comments.length, "comment")}…`}
        </button>
      )}
      {!unfinished && total > 0 && <Opener label="Commit…" form={Commit} status={status} />}
      {isSettled && comparedTo && <Opener label="Sync…" form={Sync} status={status} />}
      {isSettled && !!(upstream ? upstream.ahead : ahead) && (
        <Opener label="Push…" form={Push} status={status} />
      )}
      {hasBase && !!ahead && !hasRequest && (
        <Opener label="Pull request…" form={OpenPullRequest} status={status} />
      )}
      {hasBase && (!!ahead || total > 0) && (
        <Opener label="Land…" form={Land} status={status} primary={unsent === 0} />
      )}
    </div>
  );
}
