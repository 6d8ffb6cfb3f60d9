// A model for the real agents to talk to: `node model.mjs LOG`. It prints its port, and exits with its standard input.
//
// It serves the streaming APIs of Anthropic, OpenAI and Google. The last message steers it:
//   RUN{command}     asks to run a command          LONG{n}      answers with n lines
//   STREAM{seconds}  answers slowly, word by word   FAIL{status} fails
// Messages carry a tag such as [one-2]. For each turn, LOG gets a line when it begins and another when it ends.
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const TAG = /\[[a-z]+-\d+\]/g;
const log = (entry) => appendFileSync(process.argv[2], JSON.stringify(entry) + "\n");

function plan({ text, isToolResult, tools }) {
  // Agents also ask for a title, and offer no tools then.
  if (tools.length === 0) return { words: ['{"title": "A task"}'] };
  if (isToolResult) return { words: ["The command has run."] };
  const [, verb, argument] = text.match(/(RUN|LONG|STREAM|FAIL)\{(.*)\}/) ?? [];
  const count = (length, word) => Array.from({ length }, (_, index) => word(index + 1));
  if (verb === "RUN") return { command: argument };
  if (verb === "FAIL") return { status: Number(argument) };
  if (verb === "LONG")
    return { words: [count(Number(argument), (n) => `- line ${n} of the answer\n`).join("")] };
  if (verb === "STREAM")
    return { words: count(argument * 4, (n) => `word${n}${n % 8 ? " " : "\n\n"}`), pause: 250 };
  const tag = text.match(TAG)?.at(-1).slice(1, -1);
  return { words: [tag ? `Answer to ${tag}.` : "Done."] };
}

const anthropic = {
  read(body) {
    const { content } = body.messages.findLast((message) => message.role === "user");
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
    const text = parts.findLast((part) => part.text?.match(TAG))?.text ?? "";
    const isToolResult = !text && parts.some((part) => part.type === "tool_result");
    return {
      text,
      isToolResult,
      history: body.messages,
      tools: (body.tools ?? []).map((tool) => tool.name),
    };
  },
  async *events({ command }, words, { tools }) {
    const usage = { input_tokens: 10, output_tokens: 5 };
    const message = {
      id: `msg_${randomUUID()}`,
      type: "message",
      role: "assistant",
      model: "mock",
      content: [],
      usage,
    };
    const name = tools.find((tool) => tool.toLowerCase() === "bash");
    const call = { type: "tool_use", id: `toolu_${randomUUID()}`, name, input: {} };
    yield { type: "message_start", message };
    yield {
      type: "content_block_start",
      index: 0,
      content_block: command ? call : { type: "text", text: "" },
    };
    const delta = (part) => ({ type: "content_block_delta", index: 0, delta: part });
    const input = JSON.stringify({ command, description: "Run it" });
    if (command) yield delta({ type: "input_json_delta", partial_json: input });
    for await (const text of words) yield delta({ type: "text_delta", text });
    yield { type: "content_block_stop", index: 0 };
    yield {
      type: "message_delta",
      delta: { stop_reason: command ? "tool_use" : "end_turn" },
      usage,
    };
    yield { type: "message_stop" };
  },
};

const openai = {
  read(body) {
    const last = body.input.findLast((item) => item.role !== "developer");
    const text = (last.content ?? []).map((part) => part.text).join("");
    const tools = (body.tools ?? []).map((tool) => tool.name ?? tool.type);
    return { text, isToolResult: last.type.endsWith("_output"), history: body.input, tools };
  },
  async *events({ command }, words) {
    const [id, response] = [`item_${randomUUID()}`, { id: `resp_${randomUUID()}` }];
    const message = (text) => ({
      type: "message",
      id,
      role: "assistant",
      content: [{ type: "output_text", text }],
    });
    const input = {
      cmd: command,
      sandbox_permissions: "require_escalated",
      justification: "May I run it?",
    };
    const call = {
      type: "function_call",
      id,
      call_id: id,
      name: "exec_command",
      arguments: JSON.stringify(input),
    };
    let text = "";
    yield { type: "response.created", response };
    if (!command) yield { type: "response.output_item.added", output_index: 0, item: message("") };
    for await (const delta of words) {
      text += delta;
      yield {
        type: "response.output_text.delta",
        item_id: id,
        output_index: 0,
        content_index: 0,
        delta,
      };
    }
    yield {
      type: "response.output_item.done",
      output_index: 0,
      item: command ? call : message(text),
    };
    const usage = { input_tokens: 10, output_tokens: 5, total_tokens: 15 };
    yield { type: "response.completed", response: { ...response, usage } };
  },
};

const google = {
  read(body) {
    const { parts } = body.contents.at(-1);
    const text = parts.findLast((part) => part.text?.match(TAG))?.text ?? "";
    const isToolResult = !text && parts.some((part) => part.functionResponse);
    const tools = (body.tools?.[0]?.functionDeclarations ?? []).map((tool) => tool.name);
    return { text, isToolResult, history: body.contents, tools };
  },
  async *events({ command }, words) {
    const chunk = (part, finishReason) => ({
      candidates: [{ content: { role: "model", parts: [part] }, finishReason }],
    });
    for await (const text of words) yield chunk({ text });
    const functionCall = { name: "run_shell_command", args: { command, description: "Run it" } };
    yield chunk(command ? { functionCall } : { text: "" }, "STOP");
  },
};

const APIS = { "/v1/messages": anthropic, "/responses": openai, ":streamGenerateContent": google };

const server = createServer(async (request, response) => {
  const api = Object.entries(APIS).find(([end]) => request.url.split("?")[0].endsWith(end))?.[1];
  if (!api) return response.writeHead(404).end("{}");
  const body = await json(request);
  const asked = api.read(body);
  const planned = plan(asked);
  const earlier = JSON.stringify(asked.history).match(TAG) ?? [];
  if (asked.tools.length > 0 && earlier.length > 0) {
    const turn = {
      tag: earlier.at(-1),
      earlier,
      hasBerthTools: /mcp__berth|berth_agent_tell/.test(JSON.stringify(body)),
    };
    log({ ...turn, event: "begin", message: asked.isToolResult ? null : asked.text });
    response.on("close", () => log({ ...turn, event: "end" }));
  }
  if (planned.status) {
    response.writeHead(planned.status, { "content-type": "application/json" });
    return response.end(
      '{"type": "error", "error": {"type": "invalid_request_error", "message": "out of credit"}}',
    );
  }
  async function* words() {
    for (const word of planned.words ?? []) {
      if (response.closed) return;
      yield sleep(planned.pause ?? 0, word);
    }
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  for await (const event of api.events(planned, words(), asked)) {
    response.write(
      `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`,
    );
  }
  response.end();
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
