// What is shown until the first login: a form for a token or a link, or why the server is not reached.
import type { JSX, TargetedSubmitEvent } from "preact";
import { useState } from "preact/hooks";
import { parseLogin } from "../../link/credentials";
import { useApp } from "../app";
import { Problem, Spinner, VERBATIM } from "../parts/controls";

/** By now a server that had only been restarting would be back. */
const FAILURES_BEFORE_ADVICE = 3;

export function Login(): JSX.Element {
  const link = useApp().apps.homeLink;
  const state = link.state.value;
  const [malformed, setMalformed] = useState(false);
  const submit = (event: TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    link.credentials.offered = parseLogin(String(new FormData(event.currentTarget).get("secret")));
    setMalformed(!link.credentials.offered);
    if (link.credentials.offered) link.start();
  };
  const useOwnLogin = (): void => {
    link.credentials.useOwnLogin();
    link.start();
  };
  return (
    <main class="login">
      <img src="icon.svg" alt="" />
      <h1>{state.phase === "signedOut" ? "Sign in to Berth" : "Berth"}</h1>
      {state.phase === "signedOut" ? (
        <form onSubmit={submit}>
          <label class="field">
            Login link or token, or a short code
            <input
              {...VERBATIM}
              name="secret"
              type="password"
              required
              ref={(input) => input?.focus()}
            />
          </label>
          <Problem>
            {malformed
              ? "That is neither a login link nor a token nor a code. Give all of it, up to the last character."
              : state.reason}
          </Problem>
          <button class="button primary">Sign in</button>
          {link.credentials.holdsBack && (
            <button type="button" class="button" onClick={useOwnLogin}>
              Go on with this browser's own login
            </button>
          )}
          <p class="muted">
            For a link and a code, choose Add a device in a browser that is signed in, or run{" "}
            <code>berth token create</code> on the server.
          </p>
        </form>
      ) : (
        <div role="status">
          <p>
            <Spinner /> Connecting to the server…
          </p>
          {state.phase === "dialling" && state.failures >= FAILURES_BEFORE_ADVICE && (
            <p class="caution">
              {state.reason ?? (
                <>
                  The WebSocket does not open. Check that the server runs, that a proxy passes{" "}
                  <code>Upgrade</code> on, and that <code>--public-url</code> names this address.
                </>
              )}
            </p>
          )}
        </div>
      )}
    </main>
  );
}
