// Shows a berth.toml that is new or has changed, before one of its scripts runs.
import type { JSX } from "preact";
import type { Worktree } from "../../generated/protocol";
import { CallError } from "../../link/error";
import { useApp } from "../app";
import { Dialog, Form } from "../parts/dialog";
import { useHookReview } from "./hooks";

export function TrustScript({ worktree, name }: { worktree: Worktree; name: string }): JSX.Element {
  const app = useApp();
  const review = useHookReview(worktree.repo);
  const run = async (isUntrusted: boolean): Promise<void> => {
    if (isUntrusted)
      throw new CallError("hooks_untrusted", "the script runs only once it is trusted");
    await app.runScript(worktree.id, name, app.watchDialog());
  };
  return (
    <Dialog title={`Run ${name}`}>
      <Form action="Run" submit={() => review.apply(run)}>
        {review.fields}
      </Form>
    </Dialog>
  );
}
