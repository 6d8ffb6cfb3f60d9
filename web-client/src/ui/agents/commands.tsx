// What can be done with agents. It is in the first load, and their dialogs are not.
import { Bot, MessageSquare, Moon, Play } from "lucide-preact";
import type { Terminal, Worktree } from "../../generated/protocol";
import { sentence } from "../../link/error";
import { canResume, isAsleep, takesMessages } from "../../model/agents";
import { count, visible } from "../../model/wording";
import type { App } from "../app";
import { available, type Command } from "../commands";
import { openOnDemand } from "../on-demand";

export function newAgent(app: App, repo: string, worktree?: Worktree): Command {
  return {
    label: worktree ? "New agent here…" : "New agent…",
    icon: Bot,
    run: () => openOnDemand(app, ({ NewAgent }) => <NewAgent repo={repo} worktree={worktree} />),
  };
}

/** Null for a terminal that this token cannot send a message to. */
export function sendMessage(app: App, terminal: Terminal): Command | null {
  if (!app.store.writable.value || !takesMessages(terminal)) return null;
  return {
    label: "Send a message…",
    icon: MessageSquare,
    run: () => openOnDemand(app, ({ Messages }) => <Messages id={terminal.id} />),
  };
}

/** Null for a terminal that this token cannot resume. */
export function resume(app: App, terminal: Terminal): Command | null {
  if (!app.store.owner.value || !canResume(terminal)) return null;
  const { id } = terminal;
  const run = (): void => {
    app.show(id);
    app.attempt("The agent did not resume.", app.link.callWithRetry("agent.resume", { id }));
  };
  return { label: "Resume", icon: Play, run };
}

export function agentCommands(app: App, terminal: Terminal): Command[] {
  const { id, state, session, status } = terminal;
  return available(
    resume(app, terminal),
    sendMessage(app, terminal),
    app.store.writable.value &&
      state === "running" &&
      status.state === "idle" &&
      !!session && {
        label: "Put to sleep",
        icon: Moon,
        run: () =>
          app.attempt("The agent was not put to sleep.", app.link.call("agent.sleep", { id })),
      },
  );
}

/** Null while there is none to resume. The server leaves those that sleep alone. */
export function resumeAll(app: App): Command | null {
  const { notices, scene } = app.store;
  if (![...scene.value.terminals.values()].some((one) => canResume(one) && !isAsleep(one)))
    return null;
  const work = async (): Promise<void> => {
    const resumed = await app.link.call("agent.resume", { all: true });
    if (!("failures" in resumed)) return;
    if (resumed.agents.length > 0)
      notices.info(`Resumed ${count(resumed.agents.length, "agent")}.`);
    for (const { title, error } of resumed.failures) {
      const text = visible(`“${title}” did not resume. ${sentence(error.message)}`);
      notices.show({ tone: "problem", text, pinned: true });
    }
  };
  return {
    label: "Resume all agents",
    icon: Play,
    run: () => app.attempt("The agents did not resume.", work()),
  };
}
