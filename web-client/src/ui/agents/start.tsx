// The dialog that starts an agent on a task.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Worktree } from "../../generated/protocol";
import { suggestName } from "../../model/agent-name";
import { type Scene, worktreesIn } from "../../model/reconcile";
import { placeName, visible } from "../../model/wording";
import { useApp } from "../app";
import { VERBATIM } from "../parts/controls";
import { Dialog, Form } from "../parts/dialog";
import { useCall } from "../parts/use-call";
import { useHookReview } from "../worktrees/hooks";
import { ProfileChoice } from "./profiles";
import { PromptField } from "./prompt-field";
import { useKeyedCall } from "./use-keyed-call";

function namesIn(scene: Scene, repo: string): Set<string> {
  const agents = [...scene.terminals.values()].flatMap(({ agent }) =>
    agent?.repo === repo ? agent.name : [],
  );
  const worktrees = worktreesIn(scene, repo).flatMap(({ name, branch }) => [name, branch ?? name]);
  return new Set([...agents, ...worktrees]);
}

interface NewAgentProps {
  /** The repository that is chosen at first. */
  repo: string;
  /** Where the agent starts. Without it, the agent gets a worktree of its own. */
  worktree?: Worktree;
}

export function NewAgent({ repo: firstRepo, worktree }: NewAgentProps): JSX.Element {
  const app = useApp();
  const scene = app.store.scene.value;
  const repos = [...scene.repos.values()].sort((a, b) => a.name.localeCompare(b.name));
  const [repo, setRepo] = useState(firstRepo);
  const profiles = useCall("agent.profiles", {});
  const installed = profiles.value?.profiles.filter((one) => one.installed) ?? [];
  const [picked, setPicked] = useState("");
  const profile = installed.find(({ name }) => name === picked) ?? installed[0];
  const task = app.taskDraft.value;
  // Null while it follows the task.
  const [ownName, setOwnName] = useState<string | null>(null);
  const suggested = suggestName(task, namesIn(scene, repo));
  const hooks = useHookReview(repo);
  const keyed = useKeyedCall();

  const submit = async (field: (name: string) => string): Promise<void> => {
    if (!profile) throw new Error("choose an agent that is installed");
    const isOpen = app.watchDialog();
    const name = field("name") || suggested;
    // The start takes this name, which would change the suggestion, and with it a second try.
    setOwnName(name);
    const params = {
      repo,
      name,
      profile: profile.name,
      prompt: task.trim() || undefined,
      worktree: worktree?.id,
    };
    const start = (noHooks?: boolean): ReturnType<typeof app.startAgent> =>
      keyed(params, (key) => app.startAgent({ ...params, noHooks, key }, isOpen));
    const { id, agent } = await (worktree ? start() : hooks.apply(start));
    if (app.taskDraft.peek() === task) app.taskDraft.value = "";
    const { notices } = app.store;
    for (const warning of agent?.warnings ?? []) notices.problem(visible(`${name}: ${warning}.`));
    if (isOpen()) return;
    const action = { label: "Show", run: (): void => app.show(id) };
    notices.show({ tone: "info", text: `The agent “${visible(name)}” has started.`, action });
  };
  return (
    <Dialog title={worktree ? `New agent in ${placeName(worktree, scene)}` : "New agent"}>
      <Form action="Start" submit={submit}>
        {!worktree && (
          <label class="field">
            Repository
            <select value={repo} onChange={(event) => setRepo(event.currentTarget.value)}>
              {repos.map(({ id, name }) => (
                <option key={id} value={id}>
                  {visible(name)}
                </option>
              ))}
            </select>
          </label>
        )}
        <ProfileChoice answer={profiles} chosen={profile} onChange={setPicked} />
        <PromptField
          label="Task"
          placeholder="What should it do?"
          value={task}
          onChange={(text) => (app.taskDraft.value = text)}
        />
        <label class="field">
          {worktree ? "Name" : "Name, also of its worktree and branch"}
          <input
            {...VERBATIM}
            name="name"
            value={ownName ?? (task.trim() && suggested)}
            placeholder={suggested}
            onInput={(event) => setOwnName(event.currentTarget.value)}
          />
        </label>
        {!worktree && hooks.fields}
      </Form>
    </Dialog>
  );
}
