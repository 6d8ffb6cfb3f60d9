// A reverse proxy between the page and the server, through which a test breaks or delays the link.
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, WebSocketServer } from "ws";
import { Receiver } from "../../src/link/receiver";
import { Sender } from "../../src/link/sender";
import { Delay } from "./delay";

/** A JSON message as an object, or a binary frame with its kind. */
export type Message = {
  kind?: number;
  method?: string;
  id?: number;
  params?;
  result?;
  error?;
  raw: string | Buffer;
};

function parse(raw: string | ArrayBuffer): Message {
  if (typeof raw === "string") return { ...JSON.parse(raw), raw };
  return { kind: new Uint8Array(raw)[0], raw: Buffer.from(raw) };
}

/** Acknowledges what a paced socket receives and joins its pieces, so that filters see whole messages. */
function listen(socket: WebSocket, pair: { silent: boolean }, take: (message: Message) => void) {
  const acks = new Sender((ack) => pair.silent || socket.send(ack));
  const receiver = new Receiver(acks);
  acks.paced = true;
  socket.binaryType = "arraybuffer";
  socket.addEventListener("message", ({ data }) => {
    const whole = receiver.receive(data as string | ArrayBuffer);
    if (whole !== null) take(parse(whole));
  });
  return acks;
}

const TYPES = { html: "text/html", js: "text/javascript", css: "text/css", svg: "image/svg+xml" };

/** With `BERTH_PAGE`, the page comes from that output of build.mjs, and a change needs no `cargo build`. */
function fileOfPage(pathname: string) {
  const file = `${process.env.BERTH_PAGE}${pathname === "/" ? "/index.html" : pathname}`;
  if (!process.env.BERTH_PAGE || !fs.existsSync(file)) return null;
  const type = TYPES[file.split(".").at(-1)] ?? "application/octet-stream";
  return { type, bytes: fs.readFileSync(file) };
}

export class Relay {
  url = "";
  /** Every path that was asked for, and every message from a page. */
  readonly paths: string[] = [];
  readonly sent: Message[] = [];
  /** Every message on the sockets to other hosts, in each direction. No filter sees them. */
  readonly toHosts: string[] = [];
  readonly fromHosts: string[] = [];
  dials = 0;
  /** Taken off each path, as a proxy that strips a prefix does. */
  strip = "";
  /** A message passes only if its filter says so. */
  toServer = (_message: Message) => true;
  toPage = (_message: Message) => true;
  /** On the way to the page, from its own server and from other hosts. */
  readonly delay = new Delay();
  readonly hostDelay = new Delay();
  private down = false;
  private readonly pairs = new Set<{ page: WebSocket; server: WebSocket; silent: boolean }>();
  private readonly http = http.createServer((request, response) => this.serve(request, response));

  constructor(private readonly target: () => string) {
    new WebSocketServer({ server: this.http }).on("connection", (page, request) =>
      this.join(page, request),
    );
  }

  async start() {
    await once(this.http.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.http.address() as { port: number }).port}`;
  }

  stop() {
    this.cut();
    this.http.close().closeAllConnections();
  }

  /** Closes every socket, and each new one until `mend`. The page itself still loads. */
  cut() {
    this.down = true;
    for (const { page, server } of this.pairs) {
      page.close();
      server.terminate();
    }
  }

  mend() {
    this.down = false;
    this.toServer = this.toPage = () => true;
  }

  /** The open sockets carry nothing more, and nobody is told. */
  silence() {
    for (const pair of this.pairs) pair.silent = true;
  }

  inject(message: object) {
    for (const { page } of this.pairs)
      page.send(JSON.stringify({ jsonrpc: "2.0", ...message, raw: undefined }));
  }

  /** The paths of the sockets that are open. */
  get openSockets() {
    return [...this.pairs].map(({ server }) => new URL(server.url).pathname);
  }

  calls(method: string) {
    return this.sent.filter((message) => message.method === method);
  }

  private upstream(path: string) {
    this.paths.push(path);
    return new URL(
      path.startsWith(this.strip) ? path.slice(this.strip.length) || "/" : path,
      this.target(),
    );
  }

  /** A font or a script may be on its way when a test kills the server. It waits for the next. */
  private async serve({ url, headers }: http.IncomingMessage, response: http.ServerResponse) {
    while (!response.destroyed) {
      try {
        const built = fileOfPage(new URL(this.upstream(url)).pathname);
        const asked = http.get(this.upstream(built ? `${this.strip}/` : url), {
          headers: built ? {} : headers,
          agent: false,
        });
        // A break in the body is reported here too, after `once` has stopped listening.
        asked.on("error", () => {});
        const [answer] = await once(asked, "response");
        const body = await buffer(answer);
        if (!built) return response.writeHead(answer.statusCode, answer.headers).end(body);
        const policy = answer.headers["content-security-policy"];
        const about = { "content-security-policy": policy, "content-type": built.type };
        return response.writeHead(200, about).end(built.bytes);
      } catch {
        await sleep(30);
      }
    }
  }

  private join(page: WebSocket, request: http.IncomingMessage) {
    this.dials++;
    page.on("error", () => {});
    if (this.down) return page.close();
    const { host, origin } = request.headers;
    const server = new WebSocket(this.upstream(request.url), { headers: { host }, origin });
    const pair = { page, server, silent: false };
    const opened = once(server, "open").then(
      () => true,
      () => false,
    );
    this.pairs.add(pair);
    server.on("error", () => {}).on("close", () => pair.silent || page.close());
    page.on("close", () => {
      this.pairs.delete(pair);
      server.terminate();
    });
    if (request.url.includes("/hosts/")) return this.passAsItIs(page, server, opened);
    const acks = listen(page, pair, async (message) => {
      this.sent.push(message);
      if ((await opened) && !pair.silent && this.toServer(message)) server.send(message.raw);
    });
    acks.sendAck(0);
    listen(server, pair, (message) => {
      if (!pair.silent && this.toPage(message)) this.delay.pass(() => page.send(message.raw));
    });
  }

  /** On a socket to another host, pacing starts after the greeting, and is left to the two ends. */
  private passAsItIs(page: WebSocket, server: WebSocket, opened: Promise<boolean>) {
    page.on("message", async (data, binary) => {
      this.toHosts.push(String(data));
      if (await opened) server.send(data, { binary });
    });
    server.on("message", (data, binary) => {
      this.fromHosts.push(String(data));
      this.hostDelay.pass(() => page.send(data, { binary }));
    });
  }
}
