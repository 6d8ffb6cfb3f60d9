// Releasing an agent: its terminal goes, and its worktree if nothing would be lost.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Released, Terminal } from "../../generated/protocol";
import { sentence } from "../../link/error";
import type { Scene } from "../../model/reconcile";
import { count, visible } from "../../model/wording";
import { type App, useApp } from "../app";
import { Check, Problem, Spinner } from "../parts/controls";
import { Dialog, Form } from "../parts/dialog";
import { useCall } from "../parts/use-call";
import { ClosedTerminals, KeptFolders, OutcomeDialog } from "../worktrees/outcome";

/** Asks before a release, and says what else it closes and moves. */
export function Release({ terminal }: { terminal: Terminal }): JSX.Element {
  const app = useApp();
  const [children, setChildren] = useState(false);
  // The release takes the terminals away while the dialog still shows, so its list stands still.
  const [frozen, setFrozen] = useState<Scene | null>(null);
  const scene = frozen ?? app.store.scene.value;
  const started = descendants(scene, terminal.id);
  const agents = children ? [terminal, ...started] : [terminal];
  const owners = agents.filter(({ agent }) => !agent?.borrowsWorktree);
  const others = [...scene.terminals.values()].filter(
    ({ id, worktree }) =>
      worktree !== null &&
      owners.some((agent) => agent.worktree === worktree) &&
      agents.every((agent) => agent.id !== id),
  );
  const submit = async (): Promise<void> => {
    const isOpen = app.watchDialog();
    setFrozen(scene);
    const released = await app.link
      .call("agent.release", { id: terminal.id, children })
      .finally(() => setFrozen(null));
    report(app, released, isOpen());
  };
  return (
    <Dialog title={`Release “${visible(terminal.title)}”?`}>
      <Form action="Release" danger submit={submit}>
        <p>
          This ends the agent and every process that it started.{" "}
          {terminal.agent?.borrowsWorktree
            ? "Its worktree is not its own, and stays."
            : "Its worktree is removed, unless it holds work that exists nowhere else."}
        </p>
        {started.length > 0 && (
          <Check
            label={`Also release the ${count(started.length, "agent")} that it started`}
            value={children}
            onChange={setChildren}
          />
        )}
        {terminal.agent?.borrowsWorktree && owners.length > 0 && (
          <p>
            A worktree that was made for one of those is removed, unless it holds work that exists
            nowhere else.
          </p>
        )}
        {others.length > 0 && (
          <p class="caution">
            {agents.length > 1 ? "Each worktree that goes" : "If the worktree goes, that"} also
            closes its other terminals, with all that runs there:
          </p>
        )}
        <ClosedTerminals terminals={others} />
        {owners.map(
          ({ id, title, worktree }) =>
            worktree && (
              <Forecast
                key={id}
                worktree={worktree}
                name={visible(title)}
                headed={agents.length > 1}
              />
            ),
        )}
      </Form>
    </Dialog>
  );
}

/** The agents that this one started, and theirs. */
function descendants(scene: Scene, id: string): Terminal[] {
  const children = [...scene.terminals.values()].filter(({ agent }) => agent?.parent === id);
  return children.flatMap((child) => [child, ...descendants(scene, child.id)]);
}

interface ForecastProps {
  worktree: string;
  /** Of the agent. */
  name: string;
  /** Whether there are others, from which it has to be told apart. */
  headed: boolean;
}

/** What a dry run says of one agent's worktree, if there is anything to say. */
function Forecast({ worktree, name, headed }: ForecastProps): JSX.Element | null {
  const { value: plan, problem } = useCall("worktree.rm", { id: worktree, dryRun: true });
  if (problem) return <Problem>{problem}</Problem>;
  if (!plan) {
    return (
      <p class="muted" role="status">
        <Spinner /> Looking at the worktree of “{name}”…
      </p>
    );
  }
  const [blocker] = plan.blockers;
  if (blocker) {
    return (
      <p class="caution">
        The worktree of “{name}” will stay. {sentence(visible(blocker.message))}
      </p>
    );
  }
  return (
    <>
      {headed && plan.keptFolders.length > 0 && <h3>{name}</h3>}
      <KeptFolders folders={plan.keptFolders} />
    </>
  );
}

function flatten(released: Released): Released[] {
  return [released, ...released.children.flatMap(flatten)];
}

/** Each worktree that stays gets a notice that stays, and the agents that simply went share one. */
function report(app: App, released: Released, dialogIsOpen: boolean): void {
  const { notices } = app.store;
  const all = flatten(released);
  const name = ({ title }: Released): string => `“${visible(title)}”`;
  const plain = all.filter(({ kept }) => !kept);
  if (plain.length > 0) notices.info(`Released ${plain.map(name).join(", ")}.`);
  for (const one of all) {
    if (!one.kept) continue;
    const text = `Released ${name(one)}. Its worktree is kept. ${sentence(visible(one.kept.message))}`;
    notices.show({ tone: "problem", text, pinned: true });
  }

  const outcomes = all
    .filter(({ rescues, warnings }) => rescues.length > 0 || warnings.length > 0)
    .map((one) => ({ ...one, name: all.length > 1 ? one.title : undefined }));
  if (outcomes.length === 0) return;
  const title = `Released ${name(released)}`;
  const run = (): void =>
    void (app.dialog.value = <OutcomeDialog title={title} outcomes={outcomes} />);
  if (dialogIsOpen) return run();
  const text = `The release of ${name(released)} left something behind.`;
  notices.show({ tone: "info", text, pinned: true, action: { label: "Details", run } });
}
