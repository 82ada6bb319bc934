"""The operating system's sandbox, in which `--auto` runs commands without asking.

- *Access rules* (`rules.py`) make each path hidden, readable or writable. Anything unlisted is hidden.
- A *backend* enforces the rules and blocks the network: bubblewrap on Linux, Seatbelt on macOS.
- Installed *packages* are readable. Writes to them go to a private *layer*, and tools get private
  *caches* (`packages.py`), so nothing that a command leaves there later runs outside.
- On Linux, the commands of one sandbox share a private *loopback* (`loopback.py`).
- A `Sandbox` (`sandbox.py`) combines these for one repository, and wraps a command line.
- Every `.git` stays read-only (`git.py`), because its hooks and config would later run outside the sandbox.
"""
