// A proxy in front of a slow link: it takes all that either side writes at once, and passes a
// WebSocket's bytes on at the link's rate. The page's own files load at full speed.
import { once } from "node:events";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** In each direction. Tests count bytes, so this many stand for one second. */
export const BYTES_PER_SECOND = 50_000;
const PACKET_BYTES = 1400;

export class SlowLink {
  url = "";
  /** The WebSockets that were opened, and the bytes that they have carried both ways. */
  dials = 0;
  carried = 0;
  /** Lifts the limit, so that a test need not wait for the rest of a long message. */
  fast = false;
  private readonly sockets = new Set<net.Socket>();
  private readonly listener = net.createServer({ noDelay: true }, (page) => this.join(page));

  constructor(private readonly target: string) {}

  async start() {
    await once(this.listener.listen(0, "127.0.0.1").unref(), "listening");
    this.url = `http://127.0.0.1:${(this.listener.address() as net.AddressInfo).port}`;
    return this;
  }

  /** Ends the connections that are open. */
  cut() {
    for (const socket of this.sockets) socket.end();
  }

  private join(page: net.Socket) {
    const port = Number(new URL(this.target).port);
    const server = net.connect({ host: "127.0.0.1", port, noDelay: true });
    let upgraded = false;
    page.on("data", (data) => {
      if (upgraded || !String(data).startsWith("GET /ws")) return;
      upgraded = true;
      this.dials++;
      this.sockets.add(page);
    });
    page.on("close", () => this.sockets.delete(page));
    this.passOn(page, server, () => upgraded);
    this.passOn(server, page, () => upgraded);
  }

  private passOn(from: net.Socket, to: net.Socket, limited: () => boolean) {
    let queue = Promise.resolve();
    const send = async (data: Buffer) => {
      if (!limited()) return void to.write(data);
      for (let at = 0; at < data.length && to.writable; at += PACKET_BYTES) {
        const packet = data.subarray(at, at + PACKET_BYTES);
        if (!this.fast) await sleep((1000 * packet.length) / BYTES_PER_SECOND);
        to.write(packet);
        this.carried += packet.length;
      }
    };
    from.on("data", (data: Buffer) => (queue = queue.then(() => send(data))));
    from.on("error", () => {}).on("close", () => queue.then(() => to.destroy()));
  }
}
