// Releasing an agent: its terminal goes, and its worktree if nothing would be lost.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Released, Terminal } from "../../generated/protocol";
import { sentence } from "../../link/error";
import { count, visible } from "../../model/wording";
import { useApp } from "../app";
import { Check } from "../parts/controls";
import { Dialog, Form } from "../parts/dialog";

export function Release({ terminal: { id, title } }: { terminal: Terminal }): JSX.Element {
  const { link, store } = useApp();
  const [children, setChildren] = useState(false);
  const started = [...store.scene.value.terminals.values()].filter(
    ({ agent }) => agent?.parent === id,
  );
  const report = (released: Released): void => {
    const text = `Released “${visible(released.title)}”.`;
    if (released.kept)
      store.notices.problem(
        `${text} Its worktree is kept. ${sentence(visible(released.kept.message))}`,
      );
    else store.notices.info(text);
    released.children.forEach(report);
  };
  return (
    <Dialog title={`Release “${visible(title)}”?`}>
      <Form
        action="Release"
        danger
        submit={() => link.call("agent.release", { id, children }).then(report)}
      >
        <p>
          This ends the agent and every process that it started. Its worktree is removed, unless it
          holds work that exists nowhere else.
        </p>
        {started.length > 0 && (
          <Check
            label={`Also release the ${count(started.length, "agent")} that it started`}
            value={children}
            onChange={setChildren}
          />
        )}
      </Form>
    </Dialog>
  );
}
