// Messages to an agent: the dialog that sends and lists them, and the chip that counts them.
import { signal } from "@preact/signals";
import { MessageSquare } from "lucide-preact";
import type { JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { AgentMessage, MessageState, Terminal } from "../../generated/protocol";
import { sentence } from "../../link/error";
import { isAsleep, takesMessages } from "../../model/agents";
import { type Tone, visible } from "../../model/wording";
import { useApp } from "../app";
import { Age } from "../parts/age";
import { Dialog, Form } from "../parts/dialog";
import { PromptField } from "./prompt-field";
import { useKeyedCall } from "./use-keyed-call";

const STATES: Record<MessageState, { tone: Tone; label: string }> = {
  queued: { tone: "busy", label: "Queued" },
  delivered: { tone: "good", label: "Delivered" },
  failed: { tone: "bad", label: "Failed" },
};

/** For each terminal, the failed messages that the dialog has shown. The chip stops counting them. */
const seenFailures = signal<Readonly<Record<string, readonly string[]>>>({});

function idsOf({ messages = [] }: Terminal, wanted: MessageState): string[] {
  return messages.filter(({ state }) => state === wanted).map(({ id }) => id);
}

export function MessageChip({ terminal }: { terminal: Terminal }): JSX.Element | null {
  const app = useApp();
  const seen = seenFailures.value[terminal.id];
  const queued = idsOf(terminal, "queued").length;
  const failed = idsOf(terminal, "failed").filter((id) => !seen?.includes(id)).length;
  const text = [queued && `${queued} queued`, failed && `${failed} failed`]
    .filter(Boolean)
    .join(", ");
  if (!text) return null;
  return (
    <button
      class={failed ? "chip has-failed" : "chip"}
      aria-label={`Messages: ${text}`}
      onClick={() => (app.dialog.value = <Messages id={terminal.id} />)}
    >
      <MessageSquare /> {text}
    </button>
  );
}

export function Messages({ id }: { id: string }): JSX.Element {
  const app = useApp();
  const terminal = app.store.scene.value.terminals.get(id);
  const failed = terminal ? idsOf(terminal, "failed") : [];
  useLayoutEffect(() => {
    seenFailures.value = { ...seenFailures.peek(), [id]: failed };
  }, [failed.join()]);
  // The list changes by itself, so it comes last, where it moves no button.
  return (
    <Dialog title={terminal ? `Messages to “${visible(terminal.title)}”` : "Messages"}>
      {app.store.writable.value && (
        <div class="message-form">
          <MessageForm id={id} terminal={terminal} />
        </div>
      )}
      {!!terminal?.messages?.length && (
        <ol class="message-list" aria-label="Messages" aria-live="polite" tabIndex={0}>
          {terminal.messages.map((message) => (
            <Row key={message.id} message={message} />
          ))}
        </ol>
      )}
    </Dialog>
  );
}

/** What becomes of a message that is sent now. */
function outlook(terminal: Terminal | undefined): string {
  if (!terminal) return "This terminal has been closed.";
  if (isAsleep(terminal)) return "The agent is asleep. A message wakes it.";
  if (!takesMessages(terminal)) return "The agent is not running.";
  return "It is delivered once the agent is idle, even if you close this page.";
}

function MessageForm({
  id,
  terminal,
}: {
  id: string;
  terminal: Terminal | undefined;
}): JSX.Element {
  const app = useApp();
  const keyed = useKeyedCall();
  const text = app.messageDrafts.value[id] ?? "";
  const setText = (draft: string): void =>
    void (app.messageDrafts.value = { ...app.messageDrafts.peek(), [id]: draft });
  const submit = async (): Promise<void> => {
    await keyed(text, (key) => app.link.callWithRetry("agent.tell", { id, text, key }));
    // What was typed while the call was on its way stays.
    const now = app.messageDrafts.peek()[id] ?? "";
    if (now.startsWith(text)) setText(now.slice(text.length));
  };
  return (
    <Form action="Send" submit={submit} stay dismiss="Close">
      <PromptField
        label="Message"
        placeholder="What should it do next?"
        required
        value={text}
        onChange={setText}
      />
      <p class="muted">{outlook(terminal)}</p>
    </Form>
  );
}

function Row({
  message: { state, preview, reason, createdAt },
}: {
  message: AgentMessage;
}): JSX.Element {
  const { tone, label } = STATES[state];
  return (
    <li>
      <span class={`dot ${tone}`} />
      <p>{visible(preview)}</p>
      <span class="muted">
        <Age since={createdAt} />
      </span>
      <p class={state === "failed" ? "is-bad" : "muted"}>
        <strong>{label}.</strong> {reason && sentence(visible(reason))}
      </p>
    </li>
  );
}
