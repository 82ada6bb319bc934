"""Terminal output: styled at a terminal, and plain text in a pipe.

A *view* (`TurnView`, `ReviewView`, `JsonView`) shows the agent's events as they arrive. It prints to a
`Screen`, which has one *live region* that is redrawn in place. A `Prompter` asks the user a question.
Text from a user, a file or a model goes through `escape_controls`, and is never parsed as rich markup.
`plain`, `passages`, `matches` and `progress` import rich only at a terminal, which keeps a piped search fast.
"""
