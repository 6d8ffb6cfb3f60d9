// What a removal or a release takes with it, and where it has put the work.
import type { JSX } from "preact";
import type { KeptFolder, Removal, Terminal } from "../../generated/protocol";
import { sentence } from "../../link/error";
import { bytes, subtitle, visible, visibleLines } from "../../model/wording";
import { copy } from "../../terminal/clipboard";
import { useApp } from "../app";
import { Dialog } from "../parts/dialog";

/** What the replies of `worktree.rm` and `agent.release` have in common. */
export type Outcome = Pick<Removal, "rescues" | "keptFolders" | "warnings">;

interface KeptFoldersProps {
  folders: readonly KeptFolder[];
  done?: boolean;
}

/** Folders that go into a rescue, each with its size. */
export function KeptFolders({ folders, done }: KeptFoldersProps): JSX.Element | null {
  if (folders.length === 0) return null;
  return (
    <>
      <p class={done ? undefined : "caution"}>
        {done
          ? "These were moved into the rescue:"
          : "These may hold data. They are moved into a rescue, from which you can restore them."}
      </p>
      <ul class="affected" tabIndex={0} aria-label="Kept folders">
        {folders.map((folder) => (
          <li>
            <code>{visible(folder.path)}</code>
            <span class="muted">{bytes(folder.bytes)}</span>
          </li>
        ))}
      </ul>
    </>
  );
}

/** The terminals that go with a worktree, by name. */
export function ClosedTerminals({ terminals }: { terminals: Terminal[] }): JSX.Element | null {
  if (terminals.length === 0) return null;
  return (
    <ul class="affected" tabIndex={0} aria-label="Terminals that are closed">
      {terminals.map((terminal) => (
        <li>
          {visible(terminal.title)}
          <span class="muted clip">{subtitle(terminal)}</span>
        </li>
      ))}
    </ul>
  );
}

interface OutcomeProps {
  title: string;
  /** One for each worktree, with its name if there may be several. */
  outcomes: readonly (Outcome & { name?: string })[];
}

/** The dialog after a removal that saved something, or has something to say. */
export function OutcomeDialog({ title, outcomes }: OutcomeProps): JSX.Element {
  const app = useApp();
  const restore = restoreCommands(outcomes);
  const showRescues = (): void => {
    app.closeDialog();
    app.go("rescues");
  };
  return (
    <Dialog title={title}>
      {outcomes.map((outcome) => (
        <>
          {outcome.name && <h3>{visible(outcome.name)}</h3>}
          <KeptFolders folders={outcome.keptFolders} done />
          {outcome.warnings.map((text) => (
            <p class="caution">{sentence(visible(text))}</p>
          ))}
        </>
      ))}
      {restore && (
        <>
          <p>
            The work is saved, and stays under Rescues until you drop it. Restore it there, or in a
            shell:
          </p>
          <pre class="text" tabIndex={0}>
            {visibleLines(restore)}
          </pre>
        </>
      )}
      <div class="buttons">
        {restore && (
          <>
            <button class="button" onClick={() => void copy(restore, app.store.notices)}>
              Copy command
            </button>
            <button class="button" onClick={showRescues}>
              Show rescues
            </button>
          </>
        )}
        <button class="button primary" data-first onClick={() => app.closeDialog()}>
          Done
        </button>
      </div>
    </Dialog>
  );
}

function restoreCommands(outcomes: readonly Outcome[]): string {
  const commands = outcomes.flatMap(({ rescues }) => rescues.map((rescue) => rescue.restore));
  return [...new Set(commands)].join("\n");
}
