"""The background process that owns one repository's index.

- The *server* answers each request in its own thread. Start reading at `Server.handle`.
- An *operation* is the function that computes a request's result from a snapshot of the index.
- The *writer* runs all updates of the index in one thread, and hands out the snapshots.
- The *lifecycle* accepts connections, and exits when the service is idle or must be replaced.
"""
