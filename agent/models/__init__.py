"""Sends requests to language models.

- A *provider* (`providers.py`) is a preset for one kind of server: its URL, key variable, API and quirks.
  An *endpoint* is one model at one provider.
- The *client* (`client.py`) streams a reply from an endpoint. It retries temporary failures, and falls back
  from any *option* (`options.py`), such as prompt caching or images, that the server rejects.
  `replay.py` decides which parts of the history the model gets.
- An *adapter* (`api_*.py`) has a `build_body` and a parser for one API: Chat Completions, Responses or
  Messages. It adds anything that a server might reject only if the request's options allow it.
- The *catalog* (`catalog.py`) finds a model's context window, capabilities and price.

`infill.py` is a separate, smaller client for fill-in-the-middle code completion.
"""
