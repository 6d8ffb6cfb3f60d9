// The link to another host, through the page's own server. That server logs in there, with a token
// that the page never sees.
import type { RelayGreeting, Token, WorkspaceEvent } from "../generated/protocol";
import { type KeyValueStore, ofHost } from "../model/key-value-store";
import type { Dial, Socket, SocketEvents } from "./connection";
import { CallError } from "./error";
import { assemble } from "./frame";
import type { HomeLink } from "./home-link";
import { Link } from "./link";
import { withCurrentFields } from "./older-release";
import { ACK } from "./sender";

export class RelayedLink extends Link {
  readonly isRelayed = true;
  private readonly stopFollowing: () => void;

  /** It dials at once. `login` is the page's own, which decides what the page may do on every host. */
  constructor(
    private readonly dialRelay: Dial,
    private readonly home: HomeLink,
    private readonly name: string,
    private readonly login: Token,
  ) {
    super();
    this.access.value = login;
    this.dialAnew();
    this.stopFollowing = home.state.subscribe(({ phase }) => {
      if (phase === "online" && !this.current) this.wake();
    });
  }

  get storage(): KeyValueStore {
    return ofHost(this.home.storage, this.name);
  }

  /** Hangs up for good. */
  stop(): void {
    this.stopFollowing();
    this.signedOut(null);
  }

  /** Browsers slow down every new socket to a server after failed ones, the page's own too. */
  protected override connect(): void {
    if (this.home.state.peek().phase === "online") super.connect();
  }

  /** The socket counts as open once the relay has taken the page's token and reached the host. */
  protected dial(events: SocketEvents): Socket {
    let isGreeted = false;
    const greet = ({ paced, error }: RelayGreeting): void => {
      if (error) return this.lost(CallError.fromWire({ message: error.message, data: error }));
      isGreeted = true;
      // A connection learns of pacing from a first acknowledgement, and must know before it calls.
      if (paced) events.message(assemble(ACK, 0, 0, 0, new Uint8Array()).buffer as ArrayBuffer);
      events.open();
    };
    const socket = this.dialRelay({
      open: () => socket.send(JSON.stringify({ token: this.home.credentials.inUse })),
      message: (message) =>
        isGreeted ? events.message(message) : greet(JSON.parse(String(message)) as RelayGreeting),
      closed: events.closed,
    });
    return socket;
  }

  /** No `auth.login`, which would show the page's token to the host. */
  protected logIn(): Promise<Token> {
    return Promise.resolve(this.login);
  }

  protected override receive(event: WorkspaceEvent): void {
    super.receive(withCurrentFields(event));
  }
}
