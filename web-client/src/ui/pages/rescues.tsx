// What removals have saved: every rescue with its size and age, to restore or to drop.
import { useComputed } from "@preact/signals";
import { LifeBuoy } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { RescueEntry, Worktree } from "../../generated/protocol";
import { CallError, hasCode, sentence } from "../../link/error";
import { randomName } from "../../model/random";
import { until } from "../../model/until";
import { bytes, count, duration, visible } from "../../model/wording";
import { type App, useApp } from "../app";
import { Confirm } from "../dialogs/forms";
import { Problem, Spinner } from "../parts/controls";
import { Dialog, Field, Form } from "../parts/dialog";
import { useCall } from "../parts/use-call";

/** Rescues bring no events, and each list reads every repository's disk. */
const REFRESH_MS = 15_000;
/** How long a restored worktree may take to reach the list, which only events change. */
const LISTING_TIMEOUT_MS = 5000;
/** More rows than this at once make a phone slow. */
const PAGE_ROWS = 100;

/** The page. It needs a full token. */
export function Rescues(): JSX.Element {
  const { store } = useApp();
  const { value, problem, refresh } = useCall("rescue.list", {}, REFRESH_MS);
  const [shown, setShown] = useState(PAGE_ROWS);
  // A worktree that goes may have left a rescue, and a repository that comes may bring some.
  const listed = useComputed(() => {
    const { repos, worktrees } = store.scene.value;
    return `${repos.size} ${worktrees.size} ${store.loading.value}`;
  });
  useEffect(() => void (value && refresh()), [listed.value]);
  const rescues = value?.rescues ?? [];
  const total = rescues.reduce((sum, rescue) => sum + rescue.bytes, 0);
  const isComplete = !!value && !value.loading && value.problems.length === 0;
  return (
    <div class="page">
      <section class="card">
        <div class="card-head">
          <div class="grow">
            <h2>
              {rescues.length > 0
                ? `${count(rescues.length, "rescue")}, ${bytes(total)}`
                : "Saved work"}
            </h2>
            <p class="muted">
              A removal saves a worktree's unsaved work and ignored data here. Berth never drops a
              rescue by itself.
            </p>
          </div>
        </div>
        <Problem>{problem}</Problem>
        {value?.problems.map(({ repo, error }) => (
          <p class="caution">
            The rescues of “{visible(store.scene.value.repos.get(repo)?.name ?? repo)}” are not
            listed. {sentence(visible(error.message))}
          </p>
        ))}
        {(value ? value.loading : !problem) && <Spinner />}
        {isComplete && rescues.length === 0 && <p>There are no rescues.</p>}
        <ul class="entries rescues" aria-label="Rescues">
          {rescues.slice(0, shown).map((rescue) => (
            <RescueRow key={rescue.path} rescue={rescue} dropped={refresh} />
          ))}
        </ul>
        {rescues.length > shown && (
          <button class="button" onClick={() => setShown(shown + PAGE_ROWS)}>
            Show older ones
          </button>
        )}
        {value?.truncated && rescues.length <= shown && (
          <p class="muted">There are older ones, which show once some of these are dropped.</p>
        )}
      </section>
    </div>
  );
}

function age({ createdAt }: RescueEntry): string {
  return duration((Date.now() - Date.parse(createdAt)) / 1000);
}

function RescueRow({ rescue, dropped }: { rescue: RescueEntry; dropped(): void }): JSX.Element {
  const app = useApp();
  const name = visible(rescue.worktreeName);
  const facts = [
    app.store.scene.value.repos.get(rescue.repo)?.name,
    rescue.branch !== null && rescue.branch !== rescue.worktreeName && `on ${rescue.branch}`,
    bytes(rescue.bytes),
    `saved ${age(rescue)} ago`,
  ];
  const drop = async (): Promise<void> => {
    // Never repeated by itself: a drop that waited for the link would run after its dialog had gone.
    const { warnings } = await app.link
      .call("rescue.drop", { ids: [rescue.id], repo: rescue.repo })
      .finally(dropped);
    for (const text of warnings) app.store.notices.problem(sentence(visible(text)));
  };
  const confirm = (
    <Confirm title={`Drop the rescue of “${name}”?`} action="Drop" run={drop}>
      This deletes the {bytes(rescue.bytes)} that were saved {age(rescue)} ago, for good. It may be
      the only copy.
    </Confirm>
  );
  return (
    <li>
      <LifeBuoy />
      <div class="grow">
        <strong>{name}</strong>
        <p class="muted">{visible(facts.filter(Boolean).join(" · "))}</p>
        <code class="muted">{visible(rescue.id)}</code>
      </div>
      <div class="inline">
        <button
          class="button"
          aria-label={`Restore ${name}`}
          onClick={() => (app.dialog.value = <Restore rescue={rescue} />)}
        >
          Restore
        </button>
        <button
          class="button"
          aria-label={`Drop ${name}`}
          data-destructive
          onClick={() => (app.dialog.value = confirm)}
        >
          Drop
        </button>
      </div>
    </li>
  );
}

function Restore({ rescue }: { rescue: RescueEntry }): JSX.Element {
  const app = useApp();
  const submit = async (field: (name: string) => string): Promise<void> => {
    // A restore that waited for the link would start after its dialog had been dismissed.
    if (!app.link.connection) throw CallError.disconnected();
    const isOpen = app.watchDialog();
    const worktree = await app.link
      .callWithRetry("rescue.restore", {
        id: rescue.id,
        repo: rescue.repo,
        path: field("path") || undefined,
        key: randomName("web-"),
      })
      .catch(withHintForThePage);
    await until(app.store.scene, ({ worktrees }) => worktrees.has(worktree.id), LISTING_TIMEOUT_MS);
    reportRestore(app, worktree, isOpen());
  };
  return (
    <Dialog title={`Restore “${visible(rescue.worktreeName)}”`}>
      <Form action="Restore" submit={submit}>
        <p>
          This makes the worktree again at <code>{visible(rescue.worktreePath)}</code>. Nothing is
          overwritten, and the rescue stays until you drop it.
        </p>
        <Field
          label="Or in another folder"
          name="path"
          placeholder="A path on the server that does not exist yet"
          first
        />
      </Form>
    </Dialog>
  );
}

/** The server's hint names a flag of the command line, where the page has a field. */
function withHintForThePage(error: unknown): never {
  if (error instanceof CallError && hasCode(error, "already_exists"))
    throw new CallError(error.code, error.message, "name another folder");
  throw error;
}

/** Whoever still waits is taken to the worktree. The server's remarks stay until they are read. */
function reportRestore(app: App, worktree: Worktree, isAwaited: boolean): void {
  const { notices } = app.store;
  const remarks = (worktree.warnings ?? []).map((text) => sentence(visible(text)));
  const text = [`Restored “${visible(worktree.name)}”.`, ...remarks].join(" ");
  const show = (): void => app.showWorktree(worktree.id);
  const action = isAwaited ? undefined : { label: "Show", run: show };
  notices.show({ tone: "info", text, action, pinned: remarks.length > 0 });
  if (isAwaited) show();
}
