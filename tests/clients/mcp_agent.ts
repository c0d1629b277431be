// Takes an intent and lands it with the official TypeScript client, and prints the verdict.
// Usage: mcp_agent.ts <v1 | legacy | a protocol revision> <http | stdio>
import assert from "node:assert/strict";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [version, transport] = process.argv.slice(2);
const env = process.env as Record<string, string>;
const url = new URL(`${env.FT_URL}/mcp`);
const http = { requestInit: { headers: { Authorization: `Bearer ${env.FT_TOKEN}` } } };
const stdio = { command: env.FT_BIN, args: ["mcp"], env };
const info = { name: "test", version: "1" };

async function connect(): Promise<Client | ClientV1> {
  if (version === "v1") {
    const client = new ClientV1(info);
    await client.connect(transport === "http" ? new HttpV1(url, http) : new StdioV1(stdio));
    return client;
  }
  const client = new Client(info, { versionNegotiation: { mode: version === "legacy" ? version : { pin: version } } });
  await client.connect(transport === "http" ? new StreamableHTTPClientTransport(url, http) : new StdioClientTransport(stdio));
  assert.equal(client.getNegotiatedProtocolVersion() === version, version !== "legacy");
  return client;
}

const client = await connect();

async function call<Reply>(name: string, parameters: Record<string, unknown>): Promise<Reply> {
  const result = await client.callTool({ name, arguments: parameters });
  assert.ok(!result.isError, JSON.stringify(result));
  return result.structuredContent as Reply;
}

assert.equal((await client.listTools()).tools.length, 14);
const [path] = (await call<{ intent: { footprint: string[] } }>("take", { wait: 5 })).intent.footprint;
const [{ content }] = (await call<{ files: { content: string }[] }>("read", { path })).files;
const files = [{ path, content: content.replace("one", "two") }];
console.log((await call<{ status: string }>("propose", { summary: "Two", files })).status);
await client.close();
