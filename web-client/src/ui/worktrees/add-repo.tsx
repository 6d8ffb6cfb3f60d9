// The dialog that adds a repository which is on the server, or clones one.
import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import type { RepoClone } from "../../generated/protocol";
import { visible } from "../../model/wording";
import { useApp } from "../app";
import { Dialog, Field, Form } from "../parts/dialog";
import { useCall } from "../parts/use-call";

const PROGRESS_INTERVAL_MS = 400;

/** As for git and the server, a URL has a colon before any slash. */
function isUrl(text: string): boolean {
  return /^[^./~][^/]*:/.test(text.trim());
}

/** Asks for a path, or for a URL and a folder. A clone goes on if the dialog is closed. */
export function AddRepo(): JSX.Element {
  const app = useApp();
  const { link } = app;
  const [clones, setClones] = useState(false);
  const [running, setRunning] = useState<RepoClone | null>(null);
  const stopped = useRef(false);
  const submit = async (field: (name: string) => string): Promise<unknown> => {
    const source = field("source");
    if (!isUrl(source)) return link.callWithRetry("repo.add", { path: source });
    const clone = { url: source, path: field("folder") || undefined };
    stopped.current = false;
    setRunning(clone);
    try {
      return await link.callWithRetry("repo.clone", clone);
    } catch (error) {
      if (stopped.current) return null;
      throw error;
    } finally {
      setRunning(null);
    }
  };
  const stop = (clone: RepoClone): void => {
    stopped.current = true;
    app.attempt("The clone was not stopped.", link.callWithRetry("repo.cloneCancel", clone));
  };
  const noteKind = ({ target }: Event): void => {
    if (target instanceof HTMLInputElement && target.name === "source")
      setClones(isUrl(target.value));
  };
  return (
    <Dialog title="Add a repository">
      <div onInput={noteKind}>
        <Form action={clones ? "Clone" : "Add"} submit={submit}>
          <Field
            label="Its path on the server, or a URL to clone"
            name="source"
            placeholder="~/src/app or https://example.com/app.git"
            required
            first
          />
          {clones && <Field label="A new folder for it" name="folder" placeholder="~/src/NAME" />}
          {running && <Cloning clone={running} stop={() => stop(running)} />}
        </Form>
      </div>
    </Dialog>
  );
}

function Cloning({ clone, stop }: { clone: RepoClone; stop(): void }): JSX.Element {
  const progress = useCall("repo.cloneProgress", clone, PROGRESS_INTERVAL_MS).value;
  const percent = progress?.step?.percent ?? undefined;
  return (
    <div class="cloning">
      <p role="status">
        {progress?.step?.phase ?? "Starting"}
        {percent !== undefined && `: ${percent}%`}
        <br />
        {progress && <code>{visible(progress.path)}</code>}
      </p>
      <progress aria-label="Clone" max={100} value={percent} />
      <button type="button" class="button" onClick={stop}>
        Stop cloning
      </button>
    </div>
  );
}
