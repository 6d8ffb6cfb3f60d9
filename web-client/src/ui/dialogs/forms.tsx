// The small dialogs: confirm, rename, run a command, and a terminal's text.
import type { ComponentChildren, JSX } from "preact";
import { copy } from "../../terminal/clipboard";
import { useApp } from "../app";
import { Dialog, Field, Form } from "../parts/dialog";

interface ConfirmProps {
  title: string;
  action: string;
  run(): Promise<unknown> | void;
  children: ComponentChildren;
}

export function Confirm({ title, action, run, children }: ConfirmProps): JSX.Element {
  return (
    <Dialog title={title}>
      <Form action={action} danger submit={run}>
        <p>{children}</p>
      </Form>
    </Dialog>
  );
}

interface RenameProps {
  what: string;
  name: string;
  save(name: string): Promise<unknown>;
}

export function Rename({ what, name, save }: RenameProps): JSX.Element {
  return (
    <Dialog title={`Rename ${what}`}>
      <Form action="Rename" submit={(field) => save(field("name"))}>
        <Field
          label="Name"
          name="name"
          initial={name}
          placeholder="Empty for the name of its command"
          first
        />
      </Form>
    </Dialog>
  );
}

export function RunCommand(): JSX.Element {
  const app = useApp();
  const submit = (field: (name: string) => string): Promise<void> => {
    const title = [...field("command")].slice(0, 60).join("");
    const where = field("folder")
      ? { cwd: field("folder") }
      : { worktree: app.store.focus.peek().place ?? undefined };
    return app.create(
      {
        command: ["sh", "-c", field("command")],
        title,
        ...where,
      },
      app.watchDialog(),
    );
  };
  return (
    <Dialog title="Run a command">
      <Form action="Run" submit={submit}>
        <Field label="Command" name="command" placeholder="npm run dev" required first />
        <Field label="Folder" name="folder" placeholder="Such as ~/src/app, if not the usual one" />
      </Form>
    </Dialog>
  );
}

/** A phone cannot select in a terminal, but it can in ordinary text. */
export function TerminalText({ text }: { text: string }): JSX.Element {
  const app = useApp();
  const toEnd = (element: HTMLElement | null): void =>
    void requestAnimationFrame(() => element?.scrollTo(0, element.scrollHeight));
  return (
    <Dialog title="Terminal text" wide>
      <Form action="Copy all" submit={() => copy(text, app.store.notices)}>
        <pre class="text" tabIndex={0} ref={toEnd}>
          {text}
        </pre>
      </Form>
    </Dialog>
  );
}
