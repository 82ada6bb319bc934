"""`mc acp`: the agent inside an editor, over the Agent Client Protocol.

`server.py` has the protocol's methods. An `AcpSession` is one conversation in the editor. Its input is a
*prompt* of content blocks (`prompt.py`), and its output is *session updates* (`updates.py`).
What the protocol lacks is added as it prescribes, with `_meta` fields and methods that start with `_mc/`.
"""
