// One turn through the official TypeScript SDK: node drive.mjs MUSEPI OPTION_KIND
import { spawn } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream } from "@agentclientprotocol/sdk";

const [command, kind] = process.argv.slice(2);
const child = spawn(command, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
const wire = ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout));

const tap = (sender) =>
  new TransformStream({
    transform(message, next) {
      console.log(JSON.stringify([sender, message]));
      next.enqueue(message);
    },
  });
const outgoing = tap("client");
outgoing.readable.pipeTo(wire.writable);

const stream = { writable: outgoing.writable, readable: wire.readable.pipeThrough(tap("agent")) };

await client({ name: "conformance" })
  .onNotification("session/update", () => {})
  .onRequest("fs/read_text_file", async ({ params }) => ({
    content: await readFile(params.path, "utf8"),
  }))
  .onRequest("fs/write_text_file", async ({ params }) => {
    await writeFile(params.path, params.content);
    return {};
  })
  .onRequest("session/request_permission", ({ params }) => {
    const { optionId } = params.options.find((option) => option.kind === kind);
    return { outcome: { outcome: "selected", optionId } };
  })
  .connectWith(stream, async (agent) => {
    const fs = { readTextFile: true, writeTextFile: true };
    await agent.request("initialize", { protocolVersion: 1, clientCapabilities: { fs } });
    const { sessionId } = await agent.request("session/new", { cwd: process.cwd(), mcpServers: [] });
    await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "Go" }] });
  });
child.stdin.end();
