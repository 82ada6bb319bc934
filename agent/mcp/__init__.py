"""Offers the tools of other programs' MCP servers to the model.

- A server's *config* (`config.py`) comes from the user, a trusted repository or the editor.
  `selection.py` decides which servers start.
- A *client* (`client.py`) keeps the connection to one server, over a *transport* (`transports.py`).
  A remote server may need a *sign-in* (`oauth.py`).
- Each of a server's tools is wrapped as one of mc's (`tools.py`). Those that fit are *listed* in every request,
  and the model reaches the rest through `find_tools` and `use_tool` (`discovery.py`).

`servers.py` is the entry point. It imports the MCP SDK, which is slow, only when a server starts.
"""
