"""The coding agent. It is async, emits events and never prints.

- A *turn* (`loop.py`) answers one prompt: retrieve, call the model, run its tools, check, repeat. Start there.
  A *step* is one model call and the tool calls in its reply.
- A *session* (`session.py`) is the state that outlasts a turn: the conversation, tools, permissions and workspace.
- An *agent* (`agent.py`) is the interface for front ends. It holds a session and runs turns in it.
- The *executor* (`executor.py`) runs every tool call. It asks for approval, records changes for undo, masks
  secrets and truncates the result, so that no tool can forget to.
- An *event* (`events.py`) reports what happens in a turn. Every front end renders the same events.
"""
