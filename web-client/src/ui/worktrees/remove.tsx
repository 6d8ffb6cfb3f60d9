// Removing a worktree: what would be lost, how far it has come, and where the work was saved.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type {
  ErrorCode,
  LossKind,
  Removal,
  RemovalProgress,
  Worktree,
} from "../../generated/protocol";
import { CallError, sentence } from "../../link/error";
import { count, REMOVAL_STEPS, visible } from "../../model/wording";
import { useApp } from "../app";
import { Check, Problem, Spinner } from "../parts/controls";
import { Dialog, Form } from "../parts/dialog";
import { useCall } from "../parts/use-call";
import { useHookReview } from "./hooks";
import { ClosedTerminals, KeptFolders, OutcomeDialog } from "./outcome";

const LOSSES: Record<LossKind, string> = {
  commits: "Commits",
  changed: "Changed",
  ignored: "Ignored",
  untracked: "Untracked",
  unverified: "Unverified",
};

/** What keeps the archive hook from running. A removal can do without the hook. */
const HOOK_BLOCKERS: readonly ErrorCode[] = ["hooks_untrusted", "invalid_config"];

export function RemoveWorktree({ worktree: asked }: { worktree: Worktree }): JSX.Element {
  const app = useApp();
  const { id } = asked;
  const { worktrees, terminals } = app.store.scene.value;
  const worktree = worktrees.get(id) ?? asked;
  const [deleteBranch, setDeleteBranch] = useState(false);
  const [skip, setSkip] = useState(false);
  const preview = useCall("worktree.rm", { id, dryRun: true });
  const plan = preview.value;
  const hooks = useHookReview(worktree.repo);
  const hookIsBlocked = !!plan?.blockers.some(({ code }) => HOOK_BLOCKERS.includes(code));
  const noHooks = hookIsBlocked ? !hooks.allowed : skip;
  const [failed, removing] = [worktree.state === "removal_failed", worktree.state === "removing"];
  // Only what the dialog has shown is overridden: work that appears later stops a plain removal.
  const force = !!plan && (plan.lossCount > 0 || worktree.locked !== null);
  const name = visible(worktree.name);

  const submit = async (): Promise<void> => {
    // A removal that waited for the link would start after its dialog had been dismissed.
    if (!app.link.connection) throw CallError.disconnected();
    const isOpen = app.watchDialog();
    const remove = (): Promise<Removal> =>
      app.link.callWithRetry("worktree.rm", { id, force, deleteBranch, noHooks });
    const done = await hooks.apply(remove).catch((error: unknown) => {
      preview.refresh();
      throw error;
    });
    const details = (): void =>
      void (app.dialog.value = <OutcomeDialog title={`Removed “${name}”`} outcomes={[done]} />);
    const text = `Removed “${name}”.`;
    if (done.rescues.length === 0 && done.warnings.length === 0) app.store.notices.info(text);
    else if (isOpen()) details();
    else
      app.store.notices.show({
        tone: "info",
        text,
        pinned: true,
        action: { label: "Details", run: details },
      });
  };
  const verb = failed ? "Retry" : "Remove";
  const plainAction = noHooks ? `${verb} without the hook` : verb;
  return (
    <Dialog title={`Remove “${name}”?`}>
      {plan || preview.problem || removing ? (
        <Form
          action={
            force && plan.lossCount > 0 ? `Save the work and ${verb.toLowerCase()}` : plainAction
          }
          danger
          submit={submit}
        >
          <p>
            This deletes <code>{visible(worktree.path)}</code>
            {plan &&
              plan.terminals.length > 0 &&
              ` and closes its ${count(plan.terminals.length, "terminal")}`}
            .
          </p>
          {removing && worktree.removal ? (
            <Steps progress={worktree.removal} />
          ) : (
            <>
              <ClosedTerminals
                terminals={(plan?.terminals ?? []).flatMap((one) => terminals.get(one) ?? [])}
              />
              {failed && (
                <p class="caution">
                  The last attempt stopped.{" "}
                  {sentence(visible(worktree.problem ?? "it gave no reason"))}
                </p>
              )}
              {worktree.locked !== null && (
                <p class="caution">
                  It is locked{worktree.locked && `: ${visible(worktree.locked)}`}. Removing it
                  overrides the lock.
                </p>
              )}
              {plan && <Preview plan={plan} />}
              <p class="muted">
                What a tool can rebuild, such as <code>node_modules/</code>, is not saved.
              </p>
              <Problem>{preview.problem}</Problem>
              {hookIsBlocked && hooks.fields}
              {hookIsBlocked && noHooks && plan?.hook && (
                <p class="muted">Unless you trust them, the archive hook is skipped.</p>
              )}
              {!hookIsBlocked && (!plan || plan.hook) && (
                <Check label="Skip its archive hook" value={skip} onChange={setSkip} />
              )}
              {worktree.branch && (
                <Check
                  label={`Delete the branch ${visible(worktree.branch)} if it is merged`}
                  value={deleteBranch}
                  onChange={setDeleteBranch}
                />
              )}
            </>
          )}
        </Form>
      ) : (
        <p class="muted" role="status">
          <Spinner /> Looking for work that exists only here…
        </p>
      )}
    </Dialog>
  );
}

function Preview({ plan }: { plan: Removal }): JSX.Element {
  const others = plan.blockers.filter(
    ({ code }) => !["would_lose_work", "worktree_locked", ...HOOK_BLOCKERS].includes(code),
  );
  const unlisted = plan.lossCount - plan.losses.length;
  return (
    <>
      {plan.lossCount === 0 ? (
        others.length === 0 &&
        plan.keptFolders.length === 0 && <p class="reassurance">No unsaved work was found.</p>
      ) : (
        <>
          <p class="caution">
            This work exists nowhere else. Berth saves a copy of it before deleting.
          </p>
          <ul class="losses" tabIndex={0} aria-label="What would be lost">
            {plan.losses.map(({ kind, path, detail }) => (
              <li>
                <span class="muted">{LOSSES[kind]}</span>
                <span>
                  {path !== "." && <code>{visible(path)}</code>}{" "}
                  <span class="muted">{visible(detail ?? "")}</span>
                </span>
              </li>
            ))}
            {unlisted > 0 && <li class="muted">and {unlisted} more</li>}
          </ul>
        </>
      )}
      <KeptFolders folders={plan.keptFolders} />
      {plan.processes.length > 0 && (
        <p class="muted">
          Left running inside it:{" "}
          {plan.processes.map(({ name, pid }) => `${visible(name)} (${pid})`).join(", ")}.
        </p>
      )}
      {[...others.map(({ message }) => message), ...plan.warnings].map((text) => (
        <p class="caution">{sentence(visible(text))}</p>
      ))}
    </>
  );
}

function Steps({ progress: { step, deletedFiles } }: { progress: RemovalProgress }): JSX.Element {
  const steps = Object.entries(REMOVAL_STEPS);
  const at = steps.findIndex(([name]) => name === step);
  return (
    <ol class="steps" aria-label="Progress">
      {steps.map(([name, label], index) => (
        <li
          key={name}
          class={index === at ? "" : "muted"}
          aria-current={index === at ? "step" : undefined}
        >
          {index === at ? <Spinner /> : <span class={index < at ? "dot" : "dot idle"} />}
          {label}
          {name === "deleting" && deletedFiles > 0 && `: ${deletedFiles.toLocaleString()}`}
        </li>
      ))}
    </ol>
  );
}
