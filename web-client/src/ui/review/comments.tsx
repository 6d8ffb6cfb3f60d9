// Writing comments, reading them, and sending them to the agent.
import { Trash2 } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { ReviewComment, Terminal, Worktree } from "../../generated/protocol";
import { describe } from "../../link/error";
import { isAsleep } from "../../model/agents";
import { randomName } from "../../model/random";
import type { Draft, Lines } from "../../model/review";
import { count, visible, visibleLines } from "../../model/wording";
import { useKeyedCall } from "../agents/use-keyed-call";
import { type App, useApp } from "../app";
import { Check, IconButton, Problem, Spinner } from "../parts/controls";
import { Dialog, Form } from "../parts/dialog";
import { useCall } from "../parts/use-call";
import { useReview } from "./context";

function linesOf({ line, endLine }: Lines | ReviewComment): string {
  return endLine > line ? `lines ${line} to ${endLine}` : `line ${line}`;
}

export function CommentForm({ draft }: { draft: Draft }): JSX.Element {
  const { link } = useApp();
  const { worktree, review, refresh } = useReview();
  const [problem, setProblem] = useState("");
  const [busy, setBusy] = useState(false);
  const keyed = useKeyedCall();
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => box.current?.focus(), [draft.line]);
  const text = review.draftText.value;
  const close = (): void => {
    review.move({ draft: undefined });
    review.type("");
  };
  const add = (): void => {
    if (busy) return;
    setBusy(true);
    keyed([draft, text], (key) =>
      link.callWithRetry("review.add", { worktree: worktree.id, ...draft, text, key }),
    )
      .then(close, (error: unknown) => setProblem(describe(error)))
      .finally(() => setBusy(false))
      .finally(refresh);
  };
  return (
    <div class="comment">
      <label class="field">
        Your comment on {linesOf(draft)}
        <textarea
          ref={box}
          rows={3}
          value={text}
          onInput={(event) => review.type(event.currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && add()}
        />
      </label>
      <Problem>{problem}</Problem>
      <div class="buttons">
        <button class="button" onClick={close}>
          Cancel
        </button>
        <button class="button primary" onClick={add}>
          {busy && <Spinner />} Add comment
        </button>
      </div>
    </div>
  );
}

export function CommentCard({ comment }: { comment: ReviewComment }): JSX.Element {
  const { worktree, refresh } = useReview();
  return <Card worktree={worktree} comment={comment} refresh={refresh} />;
}

interface CardProps {
  worktree: Worktree;
  comment: ReviewComment;
  /** Outside the diff, it names its file. */
  alone?: boolean;
  refresh(): void;
}

function Card({ worktree, comment, alone, refresh }: CardProps): JSX.Element {
  const app = useApp();
  const remove = (): void => {
    const call = app.link.callWithRetry("review.rm", { worktree: worktree.id, ids: [comment.id] });
    app.attempt("The comment was not deleted.", call.finally(refresh));
  };
  return (
    <div class="comment">
      <div class="inline">
        <span class="grow muted">
          {alone ? `${visible(comment.path)}, ` : "On "}
          {linesOf(comment)}
        </span>
        {comment.outdated && <span class="badge">Changed since</span>}
        {comment.sent && <span class="badge">Sent</span>}
        <IconButton icon={Trash2} label="Delete comment" onClick={remove} />
      </div>
      {(alone || comment.outdated || comment.commit) && (
        <code class="muted">{visible(comment.code)}</code>
      )}
      <p>{visibleLines(comment.text)}</p>
    </div>
  );
}

/** The agents in a worktree that can take a message. */
export function agentsIn(app: App, worktree: Worktree): Terminal[] {
  return [...app.store.scene.value.terminals.values()].filter(
    (it) =>
      it.worktree === worktree.id &&
      (it.agent ?? it.profile) &&
      (it.state !== "ended" || isAsleep(it)),
  );
}

/** The form field `agent`, which shows only where there is a choice. */
export function AgentField({ worktree }: { worktree: Worktree }): JSX.Element | null {
  const agents = agentsIn(useApp(), worktree);
  if (agents.length === 0)
    return <p class="caution">No agent runs in this worktree. Start one from its menu first.</p>;
  if (agents.length === 1) return null;
  return (
    <label class="field">
      Agent
      <select name="agent">
        {agents.map(({ id, title }) => (
          <option key={id} value={id}>
            {visible(title)}
          </option>
        ))}
      </select>
    </label>
  );
}

export function SendComments({
  worktree,
  refresh,
}: {
  worktree: Worktree;
  refresh(): void;
}): JSX.Element {
  const app = useApp();
  const listed = useCall("review.list", { worktree: worktree.id });
  const comments = listed.value?.comments ?? [];
  const sent = comments.filter((comment) => comment.sent).length;
  const [all, setAll] = useState(false);
  const send = async (field: (name: string) => string): Promise<void> => {
    const params = {
      worktree: worktree.id,
      agent: field("agent") || undefined,
      all,
      key: randomName("web-"),
    };
    await app.link.callWithRetry("review.send", params).finally(refresh);
    app.store.notices.info("The comments are in the agent's queue.");
  };
  return (
    <Dialog title="Comments" wide>
      <Form action="Send to the agent" dismiss="Close" submit={send}>
        <Problem>{listed.problem}</Problem>
        {comments.map((comment) => (
          <Card
            key={comment.id}
            worktree={worktree}
            comment={comment}
            refresh={listed.refresh}
            alone
          />
        ))}
        {sent > 0 && (
          <Check
            label={`Send the ${count(sent, "earlier comment")} again`}
            value={all}
            onChange={setAll}
          />
        )}
        <AgentField worktree={worktree} />
      </Form>
    </Dialog>
  );
}
