// A proxy that makes a server look like one of the first release: no pacing, fewer methods and fields.
import { once } from "node:events";
import { WebSocket, WebSocketServer } from "ws";
import type { Server } from "./server";

/** Those of its methods that the page or a relay may call. */
const METHODS =
  /^(server\.(ping|stats)|events\.subscribe|workspace\.get|tab\.\w+|terminal\.(create|split|list|show|rename|resize|restart|close|attach|activity|usage|upload))$/;
const ADDED_FIELDS = ["wouldConflict", "pullRequest", "question", "processor", "host", "digest"];

function withoutAddedFields(json: string) {
  return JSON.stringify(JSON.parse(json), (key, value) =>
    ADDED_FIELDS.includes(key) ? undefined : value,
  );
}

/** Returns what `Server.addHost` takes, and the methods that were asked for in vain. */
export async function asFirstRelease({ url, token }: Server) {
  const missed: string[] = [];
  const proxy = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  proxy.on("connection", (client, { headers: { authorization } }) => {
    const server = new WebSocket(new URL("ws", url), { headers: { authorization } });
    const opened = new Promise((resolve) => server.on("open", resolve));
    server.on("error", () => {}).on("close", () => client.terminate());
    client.on("error", () => {}).on("close", () => server.terminate());
    server.on("message", (data, binary) =>
      client.send(binary ? data : withoutAddedFields(String(data))),
    );
    client.on("message", async (data, binary) => {
      await opened;
      if (binary) return server.send(data);
      const { id, method, params } = JSON.parse(String(data));
      const code = !METHODS.test(method) ? "method_not_found" : params?.since && "invalid_params";
      if (!code) return server.send(withoutAddedFields(String(data)));
      missed.push(method);
      const error = { code: -32601, message: `${method}: ${code}`, data: { code } };
      client.send(JSON.stringify({ jsonrpc: "2.0", id, error }));
    });
  });
  await once(proxy, "listening");
  const { port } = proxy.address() as { port: number };
  return { url: `http://127.0.0.1:${port}`, token, missed, stop: () => proxy.close() };
}
