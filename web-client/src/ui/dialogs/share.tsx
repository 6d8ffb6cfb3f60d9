// Links for other people and other devices, each shown once, as text and as a QR code.
import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { Invitation, Terminal } from "../../generated/protocol";
import { isLocal, reachableLink } from "../../model/addresses";
import { Lazy } from "../../model/lazy";
import { visible } from "../../model/wording";
import { copy } from "../../terminal/clipboard";
import { useApp } from "../app";
import { Check, Choice } from "../parts/controls";
import { Dialog, Field, Form } from "../parts/dialog";
import { useCall } from "../parts/use-call";

const LIFETIMES = [
  ["15m", "15 min"],
  ["1h", "1 hour"],
  ["24h", "1 day"],
  ["7d", "1 week"],
] as const;

const encoder = new Lazy(() => import("uqr").then(({ encode }) => encode));

function QrCode({ text }: { text: string }): JSX.Element {
  const encode = encoder.value;
  if (!encode) return <div class="qr" />;
  const { data, size } = encode(text, { border: 3, ecc: "M" });
  const path = data
    .flatMap((row, y) => row.map((dark, x) => (dark ? `M${x} ${y}h1v1h-1z` : "")))
    .join("");
  return (
    <svg class="qr" viewBox={`0 0 ${size} ${size}`} role="img" aria-label="The link as a QR code">
      <path d={path} />
    </svg>
  );
}

function LinkToShare({ link, note }: { link: URL; note: ComponentChildren }): JSX.Element {
  const { store } = useApp();
  return (
    <>
      <QrCode text={link.href} />
      <p class="muted">{note}</p>
      {isLocal(link) && (
        <p class="caution">
          This address works only on this machine. Open Berth by the address that other devices use,
          or start it with <code>--public-url</code>.
        </p>
      )}
      <div class="inline">
        <input
          readOnly
          aria-label="Link"
          value={link.href}
          onFocus={(event) => event.currentTarget.select()}
        />
        <button
          class="button primary"
          ref={(button) => button?.focus()}
          onClick={() => void copy(link.href, store.notices)}
        >
          Copy link
        </button>
      </div>
    </>
  );
}

interface ShareDialogProps {
  title: string;
  /** Shown with the link. */
  note: string;
  create(expires: string): Promise<URL>;
  /** Says what the link will allow. */
  children: ComponentChildren;
}

/** Asks how long a link is to last, and then shows it. */
export function ShareDialog({ title, note, create, children }: ShareDialogProps): JSX.Element {
  const [expires, setExpires] = useState<(typeof LIFETIMES)[number][0]>("1h");
  const [link, setLink] = useState<URL | null>(null);
  return (
    <Dialog title={title}>
      {link ? (
        <LinkToShare link={link} note={note} />
      ) : (
        <Form action="Create link" stay submit={() => create(expires).then(setLink)}>
          <p>{children}</p>
          <Choice label="Expires in" value={expires} options={LIFETIMES} onChange={setExpires} />
        </Form>
      )}
    </Dialog>
  );
}

export function Share({ terminal }: { terminal: Terminal }): JSX.Element {
  const app = useApp();
  const create = async (expires: string): Promise<URL> => {
    const made = await app.link.call("token.create", {
      name: "Shared link",
      readOnly: true,
      terminal: terminal.id,
      expires,
    });
    // The token itself, since a login code works only once and for ten minutes.
    return reachableLink(app.shared.base, made.loginUrl, `token=${made.token}`);
  };
  return (
    <ShareDialog
      title={`Share “${visible(terminal.title)}”`}
      note="Anyone with this link can watch until it expires. Revoke it under Devices."
      create={create}
    >
      The link shows this terminal and its history. It cannot type, resize, or see any other
      terminal.
    </ShareDialog>
  );
}

/** Often enough to close the dialog while the other device is still in the user's hand. */
const INVITATION_POLL_MS = 1500;

/** Shows an invitation's codes for as long as they work. */
function Waiting({ invitation }: { invitation: Invitation }): JSX.Element {
  const app = useApp();
  const { value } = useCall("token.list", {}, INVITATION_POLL_MS);
  const token = value ? value.tokens.find(({ id }) => id === invitation.id) : invitation;
  if (!token)
    return <p role="status">The code has expired, or was revoked. Add the device again.</p>;
  if (!token.waitingUntil) return <p role="status">“{visible(token.name ?? "")}” is signed in.</p>;
  const note = (
    <>
      Scan this with the device's camera. In an app on the Home Screen, type this code instead.
      Either works once, within ten minutes.
      <strong class="short-code">{invitation.shortCode}</strong>
    </>
  );
  return <LinkToShare link={reachableLink(app.shared.base, invitation.loginUrl)} note={note} />;
}

export function AddDevice({ added }: { added(): void }): JSX.Element {
  const app = useApp();
  const [readOnly, setReadOnly] = useState(false);
  const [invitation, setInvitation] = useState<Invitation | null>(null);
  const submit = async (field: (name: string) => string): Promise<void> => {
    setInvitation(await app.link.call("token.invite", { name: field("name"), readOnly }));
    added();
  };
  return (
    <Dialog title="Add a device">
      {invitation ? (
        <Waiting invitation={invitation} />
      ) : (
        <Form action="Show QR code" stay submit={submit}>
          <Field label="Name of the device" name="name" initial="Phone" required first />
          <Check
            label="Read-only: it can watch, but not type"
            value={readOnly}
            onChange={setReadOnly}
          />
        </Form>
      )}
    </Dialog>
  );
}
