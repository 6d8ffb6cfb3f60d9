// Which secret the page logs in with, and where it is kept.
import type { AuthLogin, Session } from "../generated/protocol";
import { HOSTS_PREFIX, type KeyValueStore } from "../model/key-value-store";

const TOKEN = "token";
/** Stored beside a token that a code was redeemed for, and so is this browser's alone. */
const REDEEMED = "redeemed";
/** In a tab whose shared link has ended. It must not turn into the browser's own login unasked. */
const LINK_ENDED = "linkEnded";
/** Eight letters and digits, however they are grouped. */
const SHORT_CODE = /^([\s-]*[a-z\d]){8}$/i;
/** Starts the name of each close that waits to be sent. They are stored, and deleted, with the token. */
export const QUEUED_CLOSE = "close:";
/** Far longer than a real one, and far shorter than what the server takes before a login. */
const SECRET = /^[\w.~+/=-]{1,512}$/;

/** Reads a login link, its fragment, a bare token or a short code. */
export function parseLogin(text: string): AuthLogin | null {
  if (SHORT_CODE.test(text.trim())) return { code: text.trim() };
  const [bare = "", fragment] = text.trim().split("#");
  const fields = new URLSearchParams(fragment);
  const code = fields.get("code");
  const token = fragment === undefined ? bare : fields.get("token");
  if (code && SECRET.test(code)) return { code };
  return token && SECRET.test(token) ? { token } : null;
}

export class Credentials {
  /** From a link or the form, and not yet tried. */
  offered: AuthLogin | null = null;
  private tried: string | undefined;
  private isNew = false;

  /** `device` outlasts the browser; `visit` ends with its tab. */
  constructor(
    private readonly device: KeyValueStore,
    private readonly visit: KeyValueStore,
  ) {}

  /** False once another tab has signed out. */
  get held(): boolean {
    return (this.offered ?? this.stored) !== null;
  }

  /** Whether this tab's shared link has ended, while the browser has a login of its own. */
  get holdsBack(): boolean {
    return this.visit.get(LINK_ENDED) !== null && this.device.get(TOKEN) !== null;
  }

  /** Whether the token in use was got by a code. */
  get isRedeemed(): boolean {
    return this.storage.get(REDEEMED) !== null;
  }

  /** Whether this tab uses a shared link, beside the browser's own login. */
  get isGuest(): boolean {
    return this.visit.get(TOKEN) !== null;
  }

  /** The token of the last login. */
  get inUse(): string | undefined {
    return this.tried;
  }

  private get stored(): string | null {
    return this.visit.get(TOKEN) ?? (this.holdsBack ? null : this.device.get(TOKEN));
  }

  /** Where the token that this tab uses is kept. */
  get storage(): KeyValueStore {
    return this.isGuest ? this.visit : this.device;
  }

  best(): AuthLogin | null {
    if (this.offered) return this.offered;
    this.tried = this.stored ?? undefined;
    return this.tried ? { token: this.tried } : null;
  }

  /** Returns the redeemed token that the new one replaces, which nobody holds from now on. */
  accepted({ access, token }: Session): string | null {
    const secret = token ?? this.offered?.token;
    this.offered = null;
    if (!secret) return null;
    // Opening a shared link must not cost this browser its own login.
    const guest = (access.readOnly || access.terminal !== null) && this.device.get(TOKEN) !== null;
    const home = guest ? this.visit : this.device;
    if (!guest) dropToken(this.visit);
    const old = home.get(TOKEN);
    const replaced = old !== secret && home.get(REDEEMED) !== null ? old : null;
    if (old !== secret) dropToken(home);
    if (token) home.set(REDEEMED, "true");
    home.set(TOKEN, secret);
    this.useOwnLogin();
    this.tried = secret;
    this.isNew = !!token;
    return replaced;
  }

  /** True once after a code has been redeemed. */
  takeIsNew(): boolean {
    const { isNew } = this;
    this.isNew = false;
    return isNew;
  }

  /** Lets a tab whose shared link has ended use the browser's own login. */
  useOwnLogin(): void {
    this.visit.delete(LINK_ENDED);
  }

  /** Drops the secret that was last tried. Another tab may have stored a better one meanwhile. */
  refused(): void {
    const wasLink = this.offered ? !!this.offered.token : this.visit.get(TOKEN) === this.tried;
    if (wasLink && this.device.get(TOKEN) !== null) this.visit.set(LINK_ENDED, "true");
    if (this.offered) this.offered = null;
    else
      for (const storage of [this.visit, this.device])
        if (storage.get(TOKEN) === this.tried) dropToken(storage);
  }

  forget(): void {
    this.offered = null;
    this.refused();
    // The page goes on storing things while it waits for a revocation, or to hear of another tab's.
    if (this.device.get(TOKEN) === null) dropToken(this.device);
  }
}

/** What was asked for with one token must not be done with the next, nor its hosts be known to it. */
function dropToken(storage: KeyValueStore): void {
  for (const name of storage.names())
    if (name.startsWith(QUEUED_CLOSE) || name.startsWith(HOSTS_PREFIX)) storage.delete(name);
  storage.delete(REDEEMED);
  storage.delete(TOKEN);
}
