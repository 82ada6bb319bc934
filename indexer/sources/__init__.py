"""Searches of something other than the working tree. To the service, each is just another root.

- A *source* is a folder with an ordinary index: another repository, or one that mc fills with installed
  dependencies, commits or earlier conversations.
- A source *routes* a request: it updates its folder, and rewrites the request for that folder's service.
- The *registry* finds a repository's sources by name, and gives a client that merges their results.

`evaluation` is one more such client. It scores search on a past commit, for `mc eval`.
"""
