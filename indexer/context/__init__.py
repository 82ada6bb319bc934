"""Build the context for a request: the code that a model needs, within a budget. Start at `builder`.

- A *pin* is a file, a range of lines or a folder that the user attached, by a flag or an `@` mention.
- *Search terms* are the words that a model expects in the code. They are ranked beside the request.
- A snippet's *score* is the probability that the request needs it.
- The *packer* adds snippets while they fit the budget, and merges neighbours into *passages*.
- A *pointer* gives the location of code that is not shown.
"""
