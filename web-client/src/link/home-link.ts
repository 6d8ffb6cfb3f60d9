// The link to the server that the page came from, which is the only one that sees its token.
import type { Token } from "../generated/protocol";
import type { KeyValueStore } from "../model/key-value-store";
import { Connection, type Dial } from "./connection";
import type { Credentials } from "./credentials";
import { describe, hasCode } from "./error";
import { Link } from "./link";

export class HomeLink extends Link {
  readonly isRelayed = false;

  constructor(
    protected readonly dial: Dial,
    readonly credentials: Credentials,
  ) {
    super();
  }

  get storage(): KeyValueStore {
    return this.credentials.storage;
  }

  /** Starts over with the best credential at hand. */
  start(): void {
    if (this.credentials.best()) this.dialAnew();
    else this.signedOut(null);
  }

  /** Forgets the token. */
  signOut(reason: string | null = null): void {
    this.credentials.forget();
    this.signedOut(reason);
  }

  /** Signs out, and first revokes a token that a code was redeemed for. */
  async logOut(): Promise<void> {
    if (!this.credentials.isRedeemed) return this.signOut();
    const { connection } = this;
    this.credentials.forget();
    // The revocation closes the socket, at times ahead of its own answer.
    const isRevoked = await this.call("auth.logout", {}).then(
      () => true,
      () => connection?.wasRefused,
    );
    this.signOut(
      isRevoked
        ? null
        : "Signed out here, but the server could not be told. Revoke this device from another, under Devices.",
    );
  }

  override wake(): void {
    // To hang up on a code that is being redeemed would spend it for nothing.
    const isRedeeming = !this.connection && this.current && this.credentials.offered?.code;
    if (!isRedeeming) super.wake();
  }

  protected async logIn(connection: Connection): Promise<Token> {
    const session = await connection.call("auth.login", this.credentials.best() ?? {});
    const replaced = this.credentials.accepted(session);
    if (replaced) this.revoke(replaced);
    return session.access;
  }

  protected override lost(cause: unknown): void {
    if (hasCode(cause, "unauthorized", "invalid_params")) {
      this.credentials.refused();
      if (!this.credentials.best()) return this.signedOut(describe(cause));
    }
    super.lost(cause);
  }

  /** Logs in once more with a token, on a socket of its own, to revoke it. */
  private revoke(token: string): void {
    const logOut = async (): Promise<void> => {
      await connection.call("auth.login", { token });
      await connection.call("auth.logout", {});
    };
    const end = (): void => connection.end();
    const connection: Connection = new Connection(this.dial, {
      open: () => void logOut().then(end, end),
      event: () => {},
      ended: () => {},
    });
  }
}
