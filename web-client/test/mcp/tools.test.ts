// `berth mcp`, through the MCP project's own client.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { after, before, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { makeRepo } from "../support/repo";
import { BINARY, Server } from "../support/server";

const server = new Server();
let client: Client;
let repo: string;

async function connect(env: Record<string, string> = {}): Promise<Client> {
  const door = new Client({ name: "test", version: "1" });
  const command = { command: BINARY, args: ["mcp"], cwd: repo, env: { ...server.env, ...env } };
  await door.connect(new StdioClientTransport(command));
  return door;
}

function raw(name: string, given: object, door: Client = client): Promise<CallToolResult> {
  return door.callTool({ name, arguments: { ...given } }) as Promise<CallToolResult>;
}

function json({ content }: CallToolResult) {
  const last = content.at(-1);
  assert.ok(last?.type === "text");
  return JSON.parse(last.text);
}

async function call(name: string, given: object = {}, door: Client = client) {
  const result = await raw(name, given, door);
  assert.ok(!result.isError, JSON.stringify(result));
  assert.deepEqual(result.structuredContent, json(result));
  return json(result);
}

async function failure(name: string, given: object) {
  const result = await raw(name, given);
  assert.equal(result.isError, true);
  return json(result).error;
}

before(async () => {
  await server.start();
  repo = makeRepo(server, "shop", { "README.md": "Shop\n" });
  client = await connect();
  await call("repo_add", { path: repo });
});

after(async () => {
  await client.close();
  await server.stop();
});

test("every tool is described, with a plain schema of its method's parameters", async () => {
  const { tools } = await client.listTools();
  const groups = new Set(tools.map(({ name }) => name.split("_")[0]));
  const expected = [
    "terminal",
    "page",
    "preview",
    "repo",
    "worktree",
    "review",
    "rescue",
    "agent",
    "git",
  ];
  assert.deepEqual([...groups], expected);
  for (const { name, description, inputSchema } of tools) {
    assert.match(name, /^[a-z]+_[a-z]+$/);
    assert.ok(description, name);
    assert.doesNotMatch(JSON.stringify(inputSchema), /"(\$ref|anyOf|null|format)"/, name);
    for (const [key, property] of Object.entries(inputSchema.properties)) {
      assert.equal(typeof property.type, "string", `${name}: ${key}`);
    }
    // The server answers an unknown name with the names that it knows.
    const { message } = await failure(name, { zzz: 1 });
    const known = [...(message.split("expected")[1] ?? "").matchAll(/`(\w+)`/g)].map((m) => m[1]);
    const aliases = /^git_(status|diff|changes)$/.test(name) ? ["id"] : [];
    const withheld = /^worktree_(create|run|rm)$/.test(name) ? ["trustOnce"] : [];
    // Only a client that places agents across hosts has one.
    if (name === "agent_start") withheld.push("ballot");
    const offered = [...Object.keys(inputSchema.properties), ...aliases, ...withheld];
    assert.deepEqual(offered.toSorted(), known.toSorted(), name);
  }
  const wait = tools.find(({ name }) => name === "terminal_wait");
  assert.deepEqual(wait.inputSchema.required, ["id", "for"]);
  assert.equal(wait.annotations.readOnlyHint, true);
});

test("an agent starts another, reads its output and releases it", async (t) => {
  const { id: parent } = await call("terminal_create", { command: ["cat"] });
  const door = await connect({ BERTH_TERMINAL_ID: parent });
  t.after(() => door.close());
  const script = 'read task; echo "did $task on $(git branch --show-current)"';
  const start = { repo: "shop", name: "cart", prompt: "the cart", command: ["sh", "-c", script] };
  const { id, cwd } = await call("agent_start", start, door);
  const { agents } = await call("agent_list", { parent });
  assert.deepEqual(
    agents.map((agent: { id: string }) => agent.id),
    [id],
  );
  assert.equal((await call("agent_wait", { id: "cart", for: ["ended"] })).exit.code, 0);
  assert.equal((await call("terminal_read", { id })).lines.at(-1), "did the cart on cart");
  assert.ok(fs.existsSync(cwd));
  assert.equal((await call("agent_release", { id })).removed, true);
  assert.ok(!fs.existsSync(cwd));
});

test("an agent has no parent if the client's terminal belongs to another server", async (t) => {
  const door = await connect({ BERTH_TERMINAL_ID: "t_none" });
  t.after(() => door.close());
  const start = { repo: "shop", name: "orphan", command: ["cat"] };
  const { id, agent } = await call("agent_start", start, door);
  assert.equal(agent.parent, null);
  await call("agent_release", { id });
});

test("a terminal starts where the client is, and a read is short unless it asks", async () => {
  const command = ["sh", "-c", "seq 500; read word; echo got $word in $PWD"];
  const { id } = await call("terminal_create", { command, title: null });
  await call("terminal_wait", { id, for: "text:^500$" });
  await call("terminal_send", { id, text: "tea", enter: true });
  assert.equal((await call("terminal_wait", { id, for: "exit" })).exit.code, 0);
  const { lines } = await call("terminal_read", { id });
  assert.deepEqual([lines.length, lines.at(-1)], [200, `got tea in ${repo}`]);
  assert.equal((await call("terminal_read", { id, lines: 1000 })).lines[0], "1");
  const { matches, truncated } = await call("terminal_search", { pattern: "^\\d+$", terminal: id });
  assert.deepEqual([matches.length, matches.at(-1).line, truncated], [100, "500", true]);
  await call("terminal_close", { id });
});

test("an agent gets back what it removed by force", async () => {
  const { path } = await call("worktree_create", { repo: "shop", name: "undone" });
  fs.writeFileSync(`${path}/notes`, "unsaved");
  await call("worktree_rm", { id: "undone", force: true });
  const { rescues } = await call("rescue_list", { repo: "shop" });
  const restored = await call("rescue_restore", { id: rescues[0].id });
  assert.equal(fs.readFileSync(`${restored.path}/notes`, "utf8"), "unsaved");
});

test("a refusal is a result with a code, and loses nothing", async () => {
  const { path } = await call("worktree_create", { repo: "shop", name: "fix" });
  fs.writeFileSync(`${path}/notes`, "unsaved");
  assert.equal((await failure("worktree_rm", { id: "fix" })).code, "would_lose_work");
  assert.ok(fs.existsSync(`${path}/notes`));
  assert.match((await failure("worktree_rm", { id: "fix", trustOnce: true })).message, /people/);
  assert.match((await failure("terminal_read", { id: "t_1", lines: "two" })).message, /^lines: /);
  assert.match(
    (await failure("terminal_send", { id: "t_1", text: "x".repeat(2e6) })).message,
    /bytes/,
  );
  await assert.rejects(raw("token_create", {}), /there is no tool/);
});

test("a screenshot comes as an image", async () => {
  const { id } = await call("page_open", { url: "data:text/html,<title>Hi</title>", width: 320 });
  assert.equal((await call("page_eval", { id, expression: "document.title" })).value, "Hi");
  const [image] = (await raw("page_screenshot", { id })).content;
  assert.ok(image.type === "image" && image.mimeType === "image/png");
  assert.equal(Buffer.from(image.data, "base64").readUInt32BE(16), 320);
  await call("page_close", { id });
});

test("a session outlasts its gateway, and ends with its input", async () => {
  const { id } = await call("terminal_create", { command: ["cat"] });
  await server.kill("SIGKILL");
  assert.equal((await failure("terminal_list", {})).code, "unreachable");
  await server.start();
  assert.equal((await call("terminal_show", { id })).state, "running");

  const alone = spawnSync(BINARY, ["mcp"], { env: server.env, input: "" });
  assert.deepEqual([alone.status, String(alone.stdout)], [0, ""]);
});
