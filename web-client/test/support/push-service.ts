// A push service on loopback. It checks each signature with Node's own cryptography, and decrypts
// with http_ece, neither of which shares code with the server.
import assert from "node:assert/strict";
import crypto from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { buffer } from "node:stream/consumers";
import ece from "http_ece";
import type { Server } from "./server";

/** One browser's subscription, and what has come for it. */
export class Device {
  private readonly keys = crypto.createECDH("prime256v1");
  readonly p256dh = this.keys.generateKeys("base64url");
  readonly auth = crypto.randomBytes(16).toString("base64url");
  readonly requests: { at: number; status: number | null; text: string; claims; key: string }[] =
    [];
  /** The statuses for the next requests, after which each gets 201. Null is no answer at all. */
  answers: (number | null)[] = [];

  constructor(readonly endpoint: string) {}

  /** The parameters of `push.subscribe`. */
  wanting(questions = true, finished = true) {
    const { endpoint, p256dh, auth } = this;
    return { endpoint, p256dh, auth, page: "https://box.example.net/b/", questions, finished };
  }

  /** Each request as "status title: body". */
  get log() {
    return this.requests.map(({ status, text }) => {
      const { title, body } = JSON.parse(text).notification;
      return `${status} ${title}: ${body}`;
    });
  }

  async take(request: http.IncomingMessage, response: http.ServerResponse) {
    const { authorization, ttl, "content-encoding": version } = request.headers;
    const [, signed, signature, key] = /^vapid t=(.*)\.(.*), k=(.*)$/.exec(authorization);
    const point = Buffer.from(key, "base64url");
    const [x, y] = [point.subarray(1, 33), point.subarray(33)].map((half) =>
      half.toString("base64url"),
    );
    const signer = {
      key: { kty: "EC", crv: "P-256", x, y },
      format: "jwk",
      dsaEncoding: "ieee-p1363",
    } as const;
    assert.ok(
      crypto.verify("sha256", Buffer.from(signed), signer, Buffer.from(signature, "base64url")),
    );
    const claims = JSON.parse(Buffer.from(signed.split(".")[1], "base64url").toString());
    assert.equal(claims.aud, new URL(this.endpoint).origin);
    const hours = (claims.exp - Date.now() / 1000) / 3600;
    assert.ok(hours > 0 && hours <= 24 && Number(ttl) > 0);
    const body = await buffer(request);
    assert.ok(body.length <= 4096);
    const text = ece
      .decrypt(body, { version, privateKey: this.keys, authSecret: this.auth })
      .toString();
    const status = this.answers.length > 0 ? this.answers.shift() : 201;
    this.requests.push({ at: performance.now(), status, text, claims, key });
    if (status !== null)
      response.writeHead(status, status === 429 ? { "retry-after": "2" } : {}).end();
  }
}

export class PushService {
  private readonly devices: Device[] = [];
  private readonly http = http.createServer((request, response) => {
    void this.devices[Number(request.url.slice(1))].take(request, response);
  });
  private origin = "";

  /** Listens, and restarts the gateway with this service allowed. */
  async start(server: Server) {
    await once(this.http.listen(0, "127.0.0.1"), "listening");
    this.http.unref();
    this.origin = `http://127.0.0.1:${(this.http.address() as { port: number }).port}`;
    fs.appendFileSync(server.env.BERTH_CONFIG, `[push]\nservices = ["${this.origin}"]\n`);
    await server.kill("SIGTERM");
    await server.start();
    return this;
  }

  device() {
    return this.devices[this.devices.push(new Device(`${this.origin}/${this.devices.length}`)) - 1];
  }
}
