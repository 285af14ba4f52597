// Asks the site at the given URL through the official MCP and A2A clients, and prints what each got as JSON.

import { randomUUID } from "node:crypto";

import { GetTaskRequest, SendMessageRequest, Task } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import * as current from "@modelcontextprotocol/client";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as LegacyTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [site = "", question = "", page = ""] = process.argv.slice(2);
const endpoint = new URL("/.doorward/mcp", site);
const self = { name: "tests", version: "1.0.0" };

async function useTools(client: current.Client | LegacyClient, revision?: string): Promise<object> {
  const { tools } = await client.listTools();
  const got = {
    revision,
    instructions: client.getInstructions(),
    tools: tools.map((tool) => tool.name),
    search: await client.callTool({ name: "search", arguments: { query: question } }),
    read_page: await client.callTool({ name: "read_page", arguments: { url: page } }),
    ask: await client.callTool({ name: "ask", arguments: { question } }),
  };
  await client.close();
  return got;
}

async function sendMessage(): Promise<object> {
  const client = await new ClientFactory().createFromUrl(site);
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: question }] };
  const sent = await client.sendMessage(SendMessageRequest.fromJSON({ message }));
  if (!("status" in sent)) throw new Error("the answer is no task");
  return { task: Task.toJSON(await client.getTask(GetTaskRequest.fromJSON({ id: sent.id }))) };
}

const legacy = new LegacyClient(self);
const transport = new LegacyTransport(endpoint);
await legacy.connect(transport);
const modern = new current.Client(self, { versionNegotiation: { mode: "auto" } });
await modern.connect(new current.StreamableHTTPClientTransport(endpoint));
const mcp = [await useTools(legacy, transport.protocolVersion), await useTools(modern, modern.getNegotiatedProtocolVersion())];
console.log(JSON.stringify({ mcp, a2a: await sendMessage() }));
