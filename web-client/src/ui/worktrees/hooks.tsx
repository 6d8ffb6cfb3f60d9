// The review of a repository's hooks, for a form whose action runs one.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Hooks } from "../../generated/protocol";
import { visible, visibleLines } from "../../model/wording";
import { useApp } from "../app";
import { Check, Problem } from "../parts/controls";
import { useCall } from "../parts/use-call";

/** All that the trust covers, so that nothing runs unread. */
function hookText({ setup, archive, check, copy, link, disposable, run = {} }: Hooks): string {
  const parts = {
    setup,
    archive,
    check,
    copy: copy.join("\n"),
    link: link.join("\n"),
    disposable: disposable?.join("\n"),
  };
  const scripts = Object.entries(run).map(([name, text]) => [`run ${name}`, text]);
  return [...Object.entries(parts), ...scripts]
    .flatMap(([name, text]) => (text ? `# ${name}\n${text.trimEnd()}` : []))
    .join("\n\n");
}

interface HookReview {
  /** The hooks that are new or have changed, with the box that trusts them. */
  fields: JSX.Element;
  /** The hooks are trusted, or the box is ticked. */
  allowed: boolean;
  /** Trusts the hooks if the box is ticked, and then does the form's work with `act`. */
  apply<T>(act: (noHooks: boolean) => Promise<T>): Promise<T>;
}

export function useHookReview(repo: string): HookReview {
  const { link } = useApp();
  const review = useCall("repo.hooks", { id: repo });
  const untrusted = review.value && !review.value.trusted ? review.value.hooks : null;
  // A tick holds only for the hooks that were shown beside it.
  const shown = `${repo} ${untrusted?.hash}`;
  const [ticked, setTicked] = useState<string | null>(null);
  const trust = ticked === shown;
  return {
    fields: (
      <>
        {untrusted && (
          <>
            <p class="caution">
              The hooks in {visible(untrusted.source)} are new or have changed. They run as you, so
              read them first.
            </p>
            <pre class="text" tabIndex={0}>
              {visibleLines(hookText(untrusted))}
            </pre>
            <Check
              label="Trust these hooks and run them"
              value={trust}
              onChange={(value) => setTicked(value ? shown : null)}
            />
          </>
        )}
        <Problem>{review.problem && `No hook will run. ${review.problem}`}</Problem>
      </>
    ),
    allowed: trust || !!review.value?.trusted,
    async apply(act) {
      try {
        if (untrusted && trust)
          await link.callWithRetry("repo.trust", { id: repo, hash: untrusted.hash });
        return await act((untrusted !== null && !trust) || review.problem !== null);
      } finally {
        // Either call fails if the hooks have changed since they were shown.
        review.refresh();
      }
    },
  };
}
