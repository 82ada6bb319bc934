"""`mc chat`: an interactive conversation at the terminal.

`Chat` reads a line and runs it as a *slash command*, a `!` shell command or a turn. It reads from a
*terminal*: `LiveTerminal` keeps an input line open while the agent works, and `PlainTerminal` is the fallback
where the cursor cannot be moved. The *draft* is the text on the input line. A line that is sent during a
turn is *queued* in the agent's inbox until the model's next step.
"""
