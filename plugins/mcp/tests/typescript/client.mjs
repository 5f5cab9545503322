// Lists and calls the shop's tools with the official client, and prints what it saw.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { mode, marker, command, url, token } = JSON.parse(process.argv[2]);
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
const seen = { questions: [], progress: [] };
client.setRequestHandler("elicitation/create", async ({ params }) => {
  seen.questions.push(params.message);
  return seen.questions.length === 1 ? { action: "accept", content: { approve: true } } : { action: "decline" };
});
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } })
    : new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env }),
);

const refund = { name: "refund", arguments: { order_id: "A1", amount: 250 } };
seen.version = client.getNegotiatedProtocolVersion();
seen.tools = (await client.listTools()).tools;
seen.lookup = await client.callTool({ name: "lookup", arguments: { order_id: "A1" } });
seen.scan = await client.callTool({ name: "scan" });
seen.approved = await client.callTool(refund);
seen.denied = await client.callTool(refund);

const stop = new AbortController();
const onprogress = ({ message }) => (seen.progress.push(message), stop.abort());
await client.callTool({ name: "stall", arguments: { marker } }, { onprogress, signal: stop.signal }).catch(() => {});
await client.close();
console.log(JSON.stringify(seen));
