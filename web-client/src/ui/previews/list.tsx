// The ports that terminals listen on, and their previews: to open, share and close.
import { Globe, Share2, X } from "lucide-preact";
import type { JSX } from "preact";
import type { Preview } from "../../generated/protocol";
import { reachablePreview } from "../../model/addresses";
import { placeName, visible } from "../../model/wording";
import { useApp } from "../app";
import { ShareDialog } from "../dialogs/share";
import { IconButton, Problem, Spinner } from "../parts/controls";
import { Dialog } from "../parts/dialog";
import { useCall, useCallOn } from "../parts/use-call";
import { openLink } from "./open";

/** The server samples the ports no more often. */
const INTERVAL_MS = 2000;

interface Entry {
  port: number;
  worktree: string | null;
  /** Null while nothing listens. */
  terminal: string | null;
  preview?: Preview;
}

export function Previews(): JSX.Element {
  const { apps, name, store } = useApp();
  const { terminals } = store.scene.value;
  // The page's own server serves the previews of all hosts.
  const listed = useCallOn(apps.homeLink, "preview.list", {}, INTERVAL_MS);
  const usage = useCall("terminal.usage", {}, INTERVAL_MS);
  const previews = (listed.value?.previews ?? []).filter(({ host = null }) => host === name);
  const listening = (usage.value?.terminals ?? []).flatMap(({ id, ports }): Entry[] => {
    const worktree = terminals.get(id)?.worktree;
    return worktree === undefined ? [] : ports.map((port) => ({ port, worktree, terminal: id }));
  });
  const entries = [
    ...previews.map((preview): Entry => ({ ...preview, preview })),
    ...listening.filter(
      ({ port, worktree }) => !previews.some((it) => it.port === port && it.worktree === worktree),
    ),
  ].sort((a, b) => a.port - b.port);
  // The previews of a host that is out of reach can still be closed.
  const isLoaded = !!listed.value && (!!usage.value || previews.length > 0);
  const problem = listed.problem ?? usage.problem;
  return (
    <Dialog title="Ports and previews" wide>
      <Problem>{problem}</Problem>
      {!isLoaded && !problem && <Spinner />}
      {isLoaded && entries.length === 0 && (
        <p class="muted">No terminal listens on a port. Start a dev server, and it shows here.</p>
      )}
      {isLoaded && entries.length > 0 && (
        <ul class="entries previews">
          {entries.map((entry) => (
            <Row key={`${entry.port} ${entry.worktree}`} entry={entry} changed={listed.refresh} />
          ))}
        </ul>
      )}
    </Dialog>
  );
}

function Row({ entry, changed }: { entry: Entry; changed(): void }): JSX.Element {
  const app = useApp();
  const { homeLink } = app.apps;
  const { port, terminal, preview } = entry;
  const scene = app.store.scene.value;
  const worktree = scene.worktrees.get(entry.worktree ?? "");
  const title = scene.terminals.get(terminal ?? "")?.title;
  const facts = [
    title === undefined ? "Nothing listens" : visible(title),
    worktree && placeName(worktree, scene),
    preview && (preview.problem ?? reachablePreview(app.shared.base, preview.origin).host),
  ];
  const share = async (expires: string): Promise<URL> => {
    const asked = { port, terminal: terminal ?? undefined, host: app.name ?? undefined };
    const { id } = preview ?? (await homeLink.callWithRetry("preview.open", asked));
    const { url } = await homeLink.callWithRetry("preview.share", { id, expires });
    return reachablePreview(app.shared.base, url);
  };
  const sharing = (
    <ShareDialog
      title={`Share port ${port}`}
      note="Anyone with this link can use the app until it expires, or the preview is closed."
      create={share}
    >
      The link opens this app, and nothing else of Berth. A dev server may show its source to
      whoever uses it, and run code.
    </ShareDialog>
  );
  const close = (id: string): void =>
    app.attempt(
      "The preview was not closed.",
      homeLink.callWithRetry("preview.close", { id }).then(changed),
    );
  return (
    <li>
      <Globe />
      <div class="grow">
        <strong>Port {port}</strong>
        <p class="muted">{facts.filter(Boolean).join(" · ")}</p>
      </div>
      {preview && (
        <IconButton
          icon={X}
          label={`Close the preview of port ${port}`}
          destructive
          onClick={() => close(preview.id)}
        />
      )}
      <IconButton
        icon={Share2}
        label={`Share port ${port}`}
        onClick={() => (app.dialog.value = sharing)}
      />
      {terminal && (
        <button
          class="button"
          aria-label={`Open port ${port}`}
          onClick={() => openLink(app, `http://localhost:${port}/`, terminal)}
        >
          Open
        </button>
      )}
    </li>
  );
}
