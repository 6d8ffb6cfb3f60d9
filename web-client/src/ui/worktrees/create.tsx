// The dialog that makes a worktree.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Repo } from "../../generated/protocol";
import { randomName } from "../../model/random";
import { visible } from "../../model/wording";
import { useApp } from "../app";
import { Check } from "../parts/controls";
import { Dialog, Field, Form } from "../parts/dialog";
import { useHookReview } from "./hooks";

export function NewWorktree({ repo }: { repo: Repo }): JSX.Element {
  const app = useApp();
  const hooks = useHookReview(repo.id);
  const [existing, setExisting] = useState(false);
  const [fetch, setFetch] = useState(false);

  const submit = async (field: (name: string) => string): Promise<void> => {
    const open = app.watchDialog();
    const params = {
      repo: repo.id,
      name: field("name"),
      base: field("base") || undefined,
      existing,
      fetch,
      noWait: true,
      key: randomName("web-"),
    };
    const worktree = await hooks.apply((noHooks) =>
      app.link.callWithRetry("worktree.create", { ...params, noHooks }),
    );
    // As problems, which stay until they have been read.
    for (const warning of worktree.warnings ?? [])
      app.store.notices.problem(visible(`${worktree.name}: ${warning}.`));
    await app
      .create({ worktree: worktree.id }, open)
      .catch((error: unknown) => app.store.notices.problem("The terminal did not start.", error));
    // The hook's pane goes when it succeeds, which leaves the focus with the shell.
    const hook = worktree.setup?.terminal;
    if (hook && open() && app.store.scene.peek().terminals.has(hook)) app.show(hook);
  };
  return (
    <Dialog title={`New worktree in ${visible(repo.name)}`}>
      <Form action="Create" submit={submit}>
        <Field label="Name, and its branch" name="name" placeholder="fix-login" required first />
        {!existing && (
          <Field label="Start from" name="base" placeholder="The main checkout's HEAD" />
        )}
        <Check
          label="Check out a branch that already exists"
          value={existing}
          onChange={setExisting}
        />
        <Check label="Fetch from the remotes first" value={fetch} onChange={setFetch} />
        {hooks.fields}
      </Form>
    </Dialog>
  );
}
