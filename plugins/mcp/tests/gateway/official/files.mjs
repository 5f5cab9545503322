// Uses the filesystem server through the gateway, with the official client, and prints what it saw.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { command, folder } = JSON.parse(process.argv[2]);
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
await client.connect(new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env }));

const call = (name, args) => client.callTool({ name, arguments: args }, { timeout: 300_000 });
const path = `${folder}/tally.txt`;
// Each run of this edit adds one mark, so the file tells how often it ran.
const edit = { path, edits: [{ oldText: "tally:", newText: "tally:|" }] };
const seen = { tools: (await client.listTools()).tools };
seen.read = await call("read_text_file", { path });
seen.approved = await call("edit_file", edit);
seen.repeated = await call("edit_file", edit);
seen.denied = await call("move_file", { source: path, destination: `${folder}/moved.txt` });
await client.close();
console.log(JSON.stringify(seen));
