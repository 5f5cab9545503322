"""`toolhaft mcp wrap`: relays JSON-RPC between a client and a server, and puts each tool call through the executor.

    stdio_front, http_front      read the client, and make a `Relay` for each of its sessions
      relay                      routes each message
        catalog, pins            which tools the client may see and call
        calls, results, tasks    one call, from the executor to the answer that the client gets
        link                     matches the server's answers to requests
          process, remote_*      the server's transports

Messages stay plain JSON data, and the SDK is imported only for the header rules of the 2026 protocol.
"""
