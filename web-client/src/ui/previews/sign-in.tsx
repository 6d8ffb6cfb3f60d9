// The last step of a program's sign-in, when the browser is not on the server's machine.
import type { JSX } from "preact";
import { CallError } from "../../link/error";
import { useApp } from "../app";
import { Dialog, Field, Form } from "../parts/dialog";

export function SignIn({ terminal }: { terminal: string }): JSX.Element {
  const app = useApp();
  const submit = async (field: (name: string) => string): Promise<void> => {
    // Not repeated, since its code works once.
    const { status } = await app.link.call("link.deliver", { terminal, url: field("url") });
    if (status >= 400)
      throw new CallError("invalid_params", `the program refused it, with HTTP status ${status}`);
    app.store.notices.info("The address was delivered.");
  };
  return (
    <Dialog title="Finish the sign-in">
      <Form action="Deliver" dismiss="Close" submit={submit}>
        <p>
          If the sign-in ends on a page at <code>localhost</code> that does not load, copy that
          page’s address and paste it here. Berth passes it to the program in this terminal.
        </p>
        <Field label="Address" name="url" placeholder="http://localhost:…" required first />
      </Form>
    </Dialog>
  );
}
