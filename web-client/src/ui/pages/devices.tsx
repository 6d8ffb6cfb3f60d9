// Who can get in: every token in force, with a way to add one and to revoke any.
import { Eye, Link2, MonitorSmartphone, QrCode } from "lucide-preact";
import type { JSX } from "preact";
import type { Token } from "../../generated/protocol";
import { duration, visible } from "../../model/wording";
import { useApp } from "../app";
import { Confirm } from "../dialogs/forms";
import { AddDevice } from "../dialogs/share";
import { Problem, Spinner } from "../parts/controls";
import { useCall } from "../parts/use-call";

/** Tokens bring no events. */
const REFRESH_MS = 5000;

export function Devices(): JSX.Element {
  const app = useApp();
  const { value, problem, refresh } = useCall("token.list", {}, REFRESH_MS);
  return (
    <div class="page">
      <section class="card">
        <div class="card-head">
          <div class="grow">
            <h2>Who can get in</h2>
            <p class="muted">
              Revoking disconnects a device at once. To share one terminal, choose “Share read-only”
              in its menu.
            </p>
          </div>
          <button
            class="button primary"
            onClick={() => (app.dialog.value = <AddDevice added={refresh} />)}
          >
            <QrCode /> Add a device
          </button>
        </div>
        <Problem>{problem}</Problem>
        {!value && !problem && <Spinner />}
        <ul class="entries">
          {value?.tokens.map((token) => (
            <TokenRow key={token.id} token={token} revoked={refresh} />
          ))}
        </ul>
      </section>
    </div>
  );
}

function TokenRow({ token, revoked }: { token: Token; revoked(): void }): JSX.Element {
  const app = useApp();
  const mine = token.id === app.link.access.value?.id;
  const name = visible(token.name ?? "Unnamed");
  const Icon = token.terminal ? Link2 : token.readOnly ? Eye : MonitorSmartphone;
  const terminal =
    token.terminal &&
    visible(app.store.scene.value.terminals.get(token.terminal)?.title ?? token.terminal);
  const until = (time: string): number => (Date.parse(time) - Date.now()) / 1000;
  const end = token.waitingUntil ?? token.expiresAt;
  const facts = [
    terminal
      ? `${token.readOnly ? "Watches" : "Types into"} “${terminal}”`
      : token.readOnly
        ? "Read-only"
        : "Full access",
    `added ${duration(-until(token.createdAt))} ago`,
    end ? `expires in ${duration(until(end))}` : "never expires",
  ];
  const seen = token.lastSeenAt
    ? `Last seen ${duration(-until(token.lastSeenAt))} ago`
    : "Not seen yet";
  const presence = token.waitingUntil
    ? "Waiting for its code"
    : token.connected
      ? "Connected"
      : seen;
  const revoke = async (): Promise<void> => {
    if (mine) await app.link.call("token.revoke", { id: token.id });
    else await app.link.callWithRetry("token.revoke", { id: token.id }).then(revoked);
  };
  const confirm = (
    <Confirm title={`Revoke “${name}”?`} action="Revoke" run={revoke}>
      {mine
        ? "This browser is signed out, and needs a new link to get in again."
        : "Whoever uses it is disconnected at once. Terminals keep running."}
    </Confirm>
  );
  return (
    <li>
      <Icon />
      <div class="grow">
        <strong>{name}</strong> {mine && <span class="badge">This device</span>}
        <p>{presence}</p>
        <p class="muted">{facts.join(" · ")}</p>
      </div>
      <button
        class="button"
        aria-label={`Revoke ${name}`}
        data-destructive
        onClick={() => (app.dialog.value = confirm)}
      >
        Revoke
      </button>
    </li>
  );
}
