// Which secret the page logs in with, and where it is kept.
import type { AuthLogin, Session } from "../generated/protocol";
import type { Shelf } from "../model/shelf";

const TOKEN = "token";
/** Far longer than a real one, and far shorter than what the server takes before a login. */
const SECRET = /^[\w.~+/=-]{1,512}$/;

/** Reads a login link, its fragment, or a bare token. */
export function parseLogin(text: string): AuthLogin | null {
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

  /** `device` outlasts the browser; `visit` ends with its tab. */
  constructor(
    private readonly device: Shelf,
    private readonly visit: Shelf,
  ) {}

  /** False once another tab has signed out. */
  get held(): boolean {
    return (this.offered ?? this.visit.get(TOKEN) ?? this.device.get(TOKEN)) !== null;
  }

  best(): AuthLogin | null {
    if (this.offered) return this.offered;
    this.tried = this.visit.get(TOKEN) ?? this.device.get(TOKEN) ?? undefined;
    return this.tried ? { token: this.tried } : null;
  }

  accepted({ access, token }: Session): void {
    const secret = token ?? this.offered?.token;
    this.offered = null;
    if (!secret) return;
    // Opening a shared link must not cost this browser its own login.
    const guest = (access.readOnly || access.terminal !== null) && this.device.get(TOKEN) !== null;
    this.visit.delete(TOKEN);
    (guest ? this.visit : this.device).set(TOKEN, secret);
    this.tried = secret;
  }

  /** Drops the secret that was last tried. Another tab may have stored a better one meanwhile. */
  refused(): void {
    if (this.offered) this.offered = null;
    else
      for (const shelf of [this.visit, this.device])
        if (shelf.get(TOKEN) === this.tried) shelf.delete(TOKEN);
  }

  forget(): void {
    this.offered = null;
    this.refused();
  }
}
