// The dialog of one git operation: its form, its progress and output, and what it did.
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { Operated, Performed, Worktree, WorktreeProgress } from "../../generated/protocol";
import { describe, hasCode, sentence } from "../../link/error";
import type { Notice } from "../../model/notices";
import { visibleLines } from "../../model/wording";
import { useKeyedCall } from "../agents/use-keyed-call";
import { type App, useApp } from "../app";
import { Dialog, Form } from "../parts/dialog";
import { useCall } from "../parts/use-call";

const PROGRESS_MS = 400;

export interface Subject {
  worktree: Worktree;
  /** Called when the operation has ended, in whichever way. */
  refresh(): void;
}

/** Makes the call with the form's fields. The key names it for its progress. */
export type Run = (field: (name: string) => string, key: string) => Promise<Operated>;

interface OperationProps extends Subject {
  title: string;
  action: string;
  danger?: boolean;
  run: Run;
  /** A button for what usually comes next. */
  next?: ComponentChildren;
  children?: ComponentChildren;
}

export function Operation({
  worktree,
  refresh,
  title,
  action,
  danger,
  run,
  next,
  children,
}: OperationProps): JSX.Element {
  const app = useApp();
  const [phase, setPhase] = useState<"asking" | "running" | "failed" | Operated>("asking");
  const [key, setKey] = useState("");
  const keyed = useKeyedCall();
  const submit = async (field: (name: string) => string): Promise<void> => {
    const isOpen = app.watchDialog();
    const start = (own: string): Promise<Operated> => {
      setKey(own);
      setPhase("running");
      return run(field, own);
    };
    try {
      const result = await keyed(field("message"), start).finally(refresh);
      if (isOpen()) setPhase(result);
      else app.store.notices.show({ tone: "info", ...noticeOf(app, title, result.done) });
    } catch (error) {
      // The page itself shows a conflict, with the ways out of it.
      const hasStoppedHere =
        hasCode(error, "conflicted") && describe(error).includes(`"${worktree.path}" has stopped`);
      if (hasStoppedHere && isOpen()) return app.closeDialog();
      setPhase("failed");
      throw error;
    }
  };
  if (typeof phase === "string")
    return (
      <Dialog title={title}>
        <Form action={action} danger={danger} submit={submit} stay>
          {children}
          {phase !== "asking" && (
            <Progress
              key={phase}
              asked={{ worktree: worktree.id, key }}
              isRunning={phase === "running"}
            />
          )}
        </Form>
      </Dialog>
    );
  return <Outcome title={title} done={phase.done} next={next} />;
}

/** For an operation whose dialog was closed while it ran. */
function noticeOf(app: App, title: string, done: Performed): Omit<Notice, "tone"> {
  const run = (): void => void (app.dialog.value = <Outcome title={title} done={done} />);
  return { text: visibleLines(done.summary), action: { label: "Details", run } };
}

interface OutcomeProps {
  title: string;
  done: Performed;
  next?: ComponentChildren;
}

function Outcome({ title, done, next }: OutcomeProps): JSX.Element {
  const app = useApp();
  const { summary, warnings, undo, backup } = done;
  return (
    <Dialog title={title}>
      <p role="status">{visibleLines(summary)}</p>
      {warnings.map((warning) => (
        <p class="caution">{visibleLines(sentence(warning))}</p>
      ))}
      {(undo ?? backup) && (
        <>
          <p class="muted">{undo ? "To take it back:" : "What was there is in:"}</p>
          <pre class="text" tabIndex={0}>
            {undo ?? backup}
          </pre>
        </>
      )}
      <div class="buttons">
        {next}
        <button
          class="button primary"
          ref={(button) => button?.focus()}
          onClick={() => app.closeDialog()}
        >
          Done
        </button>
      </div>
    </Dialog>
  );
}

interface ProgressProps {
  asked: WorktreeProgress;
  isRunning: boolean;
}

/** The step and the output of an operation, with a button that stops it. */
export function Progress({ asked, isRunning }: ProgressProps): JSX.Element | null {
  const app = useApp();
  const progress = useCall("worktree.progress", asked, isRunning ? PROGRESS_MS : undefined).value;
  if (!progress || progress.running !== isRunning) return null;
  const stop = (): void =>
    app.attempt("It was not stopped.", app.link.call("worktree.cancel", asked));
  return (
    <>
      {isRunning && (
        <div class="inline">
          <span class="grow" role="status">
            {visibleLines(sentence(progress.step))}
          </span>
          <button type="button" class="button" onClick={stop}>
            Stop
          </button>
        </div>
      )}
      {progress.terminal ? (
        <CheckOutput id={progress.terminal} />
      ) : (
        <Output lines={progress.output} />
      )}
    </>
  );
}

function CheckOutput({ id }: { id: string }): JSX.Element | null {
  return <Output lines={useCall("terminal.read", { id, lines: 40 }, 1000).value?.lines ?? []} />;
}

function Output({ lines }: { lines: string[] }): JSX.Element | null {
  if (lines.length === 0) return null;
  return (
    <pre
      class="text output"
      role="log"
      aria-label="Output"
      tabIndex={0}
      ref={(element) => element?.scrollTo(0, element.scrollHeight)}
    >
      {visibleLines(lines.join("\n"))}
    </pre>
  );
}
