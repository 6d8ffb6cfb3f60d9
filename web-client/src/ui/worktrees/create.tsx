// The dialog that makes a worktree.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Hooks, Repo } from "../../generated/protocol";
import { randomName } from "../../model/random";
import { visible, visibleLines } from "../../model/wording";
import { useApp } from "../app";
import { Check, Problem } from "../parts/controls";
import { Dialog, Field, Form } from "../parts/dialog";
import { useCall } from "../parts/use-call";

/** All that the trust covers, so that nothing runs unread. */
function hookText({ setup, archive, copy, link, disposable }: Hooks): string {
  const parts = {
    setup,
    archive,
    copy: copy.join("\n"),
    link: link.join("\n"),
    disposable: disposable?.join("\n"),
  };
  return Object.entries(parts)
    .flatMap(([name, text]) => (text ? `# ${name}\n${text.trimEnd()}` : []))
    .join("\n\n");
}

export function NewWorktree({ repo }: { repo: Repo }): JSX.Element {
  const app = useApp();
  const review = useCall("repo.hooks", { id: repo.id });
  const [existing, setExisting] = useState(false);
  const [fetch, setFetch] = useState(false);
  const [trust, setTrust] = useState(false);
  const untrusted = review.value && !review.value.trusted ? review.value.hooks : null;

  const submit = async (field: (name: string) => string): Promise<void> => {
    const open = app.watchDialog();
    if (untrusted && trust)
      await app.link.callWithRetry("repo.trust", { id: repo.id, hash: untrusted.hash });
    const noHooks = (untrusted !== null && !trust) || review.problem !== null;
    const params = {
      repo: repo.id,
      name: field("name"),
      base: field("base") || undefined,
      existing,
      fetch,
      noHooks,
      noWait: true,
      key: randomName("web-"),
    };
    const worktree = await app.link
      .callWithRetry("worktree.create", params)
      .finally(review.refresh);
    // As problems, which stay until they have been read.
    for (const warning of worktree.warnings ?? [])
      app.store.notices.problem(visible(`${worktree.name}: ${warning}.`));
    if (!worktree.setup?.terminal) {
      await app
        .create({ worktree: worktree.id }, open)
        .catch((error: unknown) => app.store.notices.problem("The terminal did not start.", error));
    } else if (open()) app.show(worktree.setup.terminal);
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
        {untrusted && (
          <>
            <p class="caution">
              The hooks in {visible(untrusted.source)} are new or have changed. They run as you, so
              read them first.
            </p>
            <pre class="text" tabIndex={0}>
              {visibleLines(hookText(untrusted))}
            </pre>
            <Check label="Trust these hooks and run them" value={trust} onChange={setTrust} />
          </>
        )}
        <Problem>{review.problem && `No hook will run. ${review.problem}`}</Problem>
      </Form>
    </Dialog>
  );
}
