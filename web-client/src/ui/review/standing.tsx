// The strips above a diff: an open conflict, conflicts to come, a running operation, and the pull request.
import type { JSX } from "preact";
import type { Changes, PullRequest, Unfinished, Worktree } from "../../generated/protocol";
import { sentence } from "../../link/error";
import { isWebAddress } from "../../model/addresses";
import { randomName } from "../../model/random";
import { visible } from "../../model/wording";
import { useApp } from "../app";
import { Problem, Spinner } from "../parts/controls";
import { Dialog, Form } from "../parts/dialog";
import { useCall } from "../parts/use-call";
import { Opener } from "./actions";
import { AgentField } from "./comments";
import { useReview } from "./context";
import { Progress } from "./operation";
import { Abort, Continue } from "./operations";

const PROGRESS_MS = 3000;
/** A strip names this many files. The list of files marks the rest. */
const NAMED_FILES = 5;
const CHECK_CLASSES = { passed: "is-added", pending: "is-modified", failed: "is-deleted" } as const;

export function Standing({ status }: { status: Changes | null }): JSX.Element {
  const app = useApp();
  const { worktree } = useReview();
  const { withBase, withOthers } = worktree.wouldConflict;
  const others = [withBase && "its base", withOthers && "another worktree"].filter(Boolean);
  return (
    <>
      {status?.unfinished && <Stopped status={status} unfinished={status.unfinished} />}
      {others.length > 0 && (
        <div class="standing is-caution">
          <span class="grow">This work would conflict with {others.join(" and ")}.</span>
          <button
            class="button"
            onClick={() => (app.dialog.value = <Conflicts worktree={worktree} />)}
          >
            Show where
          </button>
        </div>
      )}
      <Running worktree={worktree} />
      {worktree.pullRequest && <Request request={worktree.pullRequest} />}
    </>
  );
}

function Stopped({ status, unfinished }: { status: Changes; unfinished: Unfinished }): JSX.Element {
  const app = useApp();
  const { worktree } = useReview();
  const { command, conflicts } = unfinished;
  const more = conflicts.length > NAMED_FILES ? " and more" : "";
  const files = conflicts.slice(0, NAMED_FILES).map(visible).join(", ") + more;
  return (
    <div class="standing is-caution" role="status">
      <span class="grow">
        {command ? `The ${command} has stopped` : "Git has stopped"}
        {conflicts.length > 0 ? ` at conflicts in ${files}.` : " half-way."}
      </span>
      {conflicts.length > 0 && (
        <button
          class="button primary"
          onClick={() => (app.dialog.value = <Resolve worktree={worktree} />)}
        >
          Ask the agent to resolve it…
        </button>
      )}
      {command && <Opener label="Continue…" form={Continue} status={status} />}
      {command && <Opener label="Abort…" form={Abort} status={status} />}
    </div>
  );
}

/** An operation that has no dialog here: it began before a reload, or on another client. */
function Running({ worktree }: { worktree: Worktree }): JSX.Element | null {
  const app = useApp();
  const asked = { worktree: worktree.id };
  const progress = useCall("worktree.progress", asked, PROGRESS_MS).value;
  if (!progress?.running || app.dialog.value) return null;
  const details = (
    <Dialog title="Under way">
      <Progress asked={asked} isRunning />
    </Dialog>
  );
  return (
    <div class="standing" role="status">
      <Spinner />
      <span class="grow">{visible(sentence(progress.step))}</span>
      <button class="button" onClick={() => (app.dialog.value = details)}>
        Show or stop…
      </button>
    </div>
  );
}

function Resolve({ worktree }: { worktree: Worktree }): JSX.Element {
  const app = useApp();
  const ask = async (field: (name: string) => string): Promise<void> => {
    const params = {
      worktree: worktree.id,
      agent: field("agent") || undefined,
      key: randomName("web-"),
    };
    await app.link.callWithRetry("worktree.resolve", params);
    app.store.notices.info("The request is in the agent's queue.");
  };
  return (
    <Dialog title="Ask the agent to resolve it">
      <Form action="Ask" submit={ask}>
        <p>The agent gets the names of the files, and is told to resolve them and go on.</p>
        <AgentField worktree={worktree} />
      </Form>
    </Dialog>
  );
}

function Conflicts({ worktree }: { worktree: Worktree }): JSX.Element {
  const { value, problem } = useCall("worktree.conflicts", { worktree: worktree.id });
  return (
    <Dialog title="Conflicts to come">
      <Problem>{problem}</Problem>
      {!value && !problem && <Spinner />}
      {value?.conflicts.length === 0 && <p>There are none any more.</p>}
      {value?.conflicts.map(({ base, otherName, files }) => (
        <p>
          With {base ? `its base ${visible(base)}` : visible(otherName ?? "")}:{" "}
          <code>{files.map(visible).join(", ")}</code>
        </p>
      ))}
    </Dialog>
  );
}

function Request({ request }: { request: PullRequest }): JSX.Element {
  const { forge, url, number, state, checks, problem } = request;
  return (
    <div class="standing">
      <a href={isWebAddress(url) ? url : undefined} target="_blank" rel="noreferrer">
        {forge === "gitlab" ? `Merge request !${number}` : `Pull request #${number}`}
      </a>
      <span class="badge">{state}</span>
      {checks && <span class={CHECK_CLASSES[checks]}>Checks {checks}</span>}
      {problem && <span class="muted">Not current. {visible(sentence(problem))}</span>}
    </div>
  );
}
