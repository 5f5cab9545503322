// server-everything listens on every interface, at a fixed port. Loaded first, this keeps it on a free one of loopback.
const { Server } = require("node:http");

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.error(`http://127.0.0.1:${this.address().port}/mcp`));
};
