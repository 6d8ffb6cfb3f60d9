// The forms of commit, sync, push, pull request, land, discard and abort.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Changes } from "../../generated/protocol";
import { CallError } from "../../link/error";
import { count, visible } from "../../model/wording";
import { useApp } from "../app";
import { Release } from "../dialogs/release";
import { Check } from "../parts/controls";
import { Field } from "../parts/dialog";
import { useCall } from "../parts/use-call";
import { removeWorktree } from "../worktrees/commands";
import { useHookReview } from "../worktrees/hooks";
import { Operation, type Run, type Subject } from "./operation";

export type OperationForm = (props: Subject & { status: Changes }) => JSX.Element;

function TextField({
  label,
  name,
  required,
}: {
  label: string;
  name: string;
  required?: boolean;
}): JSX.Element {
  return (
    <label class="field">
      {label}
      <textarea name={name} rows={3} required={required} data-first={required} />
    </label>
  );
}

/** The agent may go on editing while a form is open. */
function useStatus({ worktree }: Subject, first: Changes): Changes {
  return useCall("git.status", { worktree: worktree.id }, 2000).value ?? first;
}

export const Commit: OperationForm = ({ status: first, ...subject }) => {
  const status = useStatus(subject, first);
  const { link } = useApp();
  const staged = status.files.filter((file) => file.staged).length;
  const isPartial = staged > 0 && status.files.some((file) => file.unstaged);
  const [all, setAll] = useState(false);
  const run: Run = (field, key) =>
    link.callWithRetry("worktree.commit", {
      worktree: subject.worktree.id,
      key,
      message: field("message"),
      all,
    });
  return (
    <Operation {...subject} title="Commit" action="Commit" run={run}>
      <TextField label="Message" name="message" required />
      <p class="muted">
        This commits{" "}
        {isPartial && !all ? count(staged, "staged file") : count(status.total, "file")}.
      </p>
      {isPartial && <Check label="Also commit what is not staged" value={all} onChange={setAll} />}
    </Operation>
  );
};

export const Sync: OperationForm = ({ status, ...subject }) => {
  const { link } = useApp();
  const [merge, setMerge] = useState(false);
  const run: Run = (_, key) =>
    link.callWithRetry("worktree.sync", { worktree: subject.worktree.id, key, merge });
  return (
    <Operation {...subject} title="Sync" action="Sync" run={run}>
      <p>This fetches, and rebases the branch on {visible(status.comparedTo ?? "its base")}.</p>
      <Check label="Merge in place of a rebase" value={merge} onChange={setMerge} />
    </Operation>
  );
};

export const Push: OperationForm = ({ status, ...subject }) => {
  const { link } = useApp();
  const [force, setForce] = useState(false);
  const run: Run = (_, key) =>
    link.callWithRetry("worktree.push", { worktree: subject.worktree.id, key, force });
  return (
    <Operation {...subject} title="Push" action="Push" run={run}>
      <p>
        This pushes {visible(status.branch ?? "the branch")} to the remote's branch of the same
        name.
      </p>
      {!!status.upstream?.behind && (
        <Check
          label="Replace commits there that I have rewritten"
          value={force}
          onChange={setForce}
        />
      )}
    </Operation>
  );
};

export const OpenPullRequest: OperationForm = ({ worktree, refresh }) => {
  const { link } = useApp();
  const [draft, setDraft] = useState(false);
  const run: Run = (field, key) =>
    link.callWithRetry("worktree.pr", {
      worktree: worktree.id,
      key,
      title: field("title") || undefined,
      body: field("body") || undefined,
      draft,
    });
  return (
    <Operation
      worktree={worktree}
      refresh={refresh}
      title="Pull request"
      action="Push and open"
      run={run}
    >
      <Field label="Title" name="title" placeholder="From the commits" first />
      <TextField label="Description" name="body" />
      <Check label="Open it as a draft" value={draft} onChange={setDraft} />
    </Operation>
  );
};

export const Land: OperationForm = ({ status: first, ...subject }) => {
  const status = useStatus(subject, first);
  const app = useApp();
  const { worktree } = subject;
  const [squash, setSquash] = useState(false);
  const hooks = useHookReview(worktree.repo);
  const hasCheck = !!useCall("repo.hooks", { id: worktree.repo }).value?.hooks?.check;
  const run: Run = (field, key) =>
    hooks.apply(async (isUntrusted) => {
      if (isUntrusted && hasCheck)
        throw new CallError("hooks_untrusted", "the check runs only once it is trusted");
      const [message, into] = [field("message") || undefined, field("into") || undefined];
      return app.link.callWithRetry("worktree.land", {
        worktree: worktree.id,
        key,
        squash,
        message,
        into,
      });
    });
  const terminals = [...app.store.scene.value.terminals.values()];
  const owner = terminals.find(
    (it) => it.worktree === worktree.id && it.agent && !it.agent.borrowsWorktree,
  );
  const leave = owner
    ? () => (app.dialog.value = <Release terminal={owner} />)
    : removeWorktree(app, worktree).run;
  const next = !worktree.main && (
    <button class="button" onClick={leave}>
      {owner ? "Release the agent…" : "Remove worktree…"}
    </button>
  );
  return (
    <Operation {...subject} title="Land" action="Land" run={run} next={next}>
      <p>
        This syncs the branch, {hasCheck && "runs the check, "}and fast-forwards its base. It does
        not push.
      </p>
      {status.total > 0 && (
        <p class="caution">It first commits {count(status.total, "uncommitted file")}.</p>
      )}
      <Check label="Squash into one commit" value={squash} onChange={setSquash} />
      {(squash || status.total > 0) && (
        <TextField label="Message" name="message" required={status.total > 0} />
      )}
      <Field label="Into" name="into" placeholder={status.comparedTo ?? "A local branch"} />
      {hasCheck && hooks.fields}
    </Operation>
  );
};

export const Continue: OperationForm = ({ status, ...subject }) => {
  const { link } = useApp();
  const run: Run = (_, key) =>
    link.callWithRetry("worktree.sync", { worktree: subject.worktree.id, key, continue: true });
  return (
    <Operation
      {...subject}
      title={`Continue the ${status.unfinished?.command}`}
      action="Continue"
      run={run}
    >
      <p>This stages the edited files, and goes on.</p>
    </Operation>
  );
};

export const Abort: OperationForm = ({ status, ...subject }) => {
  const { link } = useApp();
  const run: Run = (_, key) =>
    link.callWithRetry("worktree.sync", { worktree: subject.worktree.id, key, abort: true });
  return (
    <Operation
      {...subject}
      title={`Abort the ${status.unfinished?.command}?`}
      action="Abort"
      run={run}
      danger
    >
      <p>The branch goes back to where it was. What was edited since is saved first.</p>
    </Operation>
  );
};

export function Discard({ paths, ...subject }: Subject & { paths: string[] }): JSX.Element {
  const { link } = useApp();
  // Not repeated, since the agent may have written the file again meanwhile.
  const run: Run = (_, key) =>
    link.call("git.discard", { worktree: subject.worktree.id, key, paths });
  return (
    <Operation {...subject} title="Discard changes?" action="Discard" run={run} danger>
      <p>
        The uncommitted changes in {paths.map(visible).join(" and ")} are saved for 30 days, and
        taken out of the worktree.
      </p>
    </Operation>
  );
}
