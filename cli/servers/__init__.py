"""Protocol servers that other programs start and talk to over standard input and output.

*MCP* offers the index's search to other agents. *ACP* runs the agent in an editor's chat panel. *LSP* gives an
editor tab completion and navigation.
"""
