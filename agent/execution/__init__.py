"""Runs shell commands so that they cannot hang mc, flood it with output, or outlive it.

- A *job* (`jobs.py`) is one command with every process that it starts. It has its own Unix session.
- A *reaper* (`processes.py`) is a small process that kills that session when mc exits, however it exits.
- A command is left running as a *background job* if asked, at its timeout, or as a server (`servers.py`).
- The *sandbox* (`sandbox/`) limits what a job can read, write and connect to.
"""
