"""Fronts for programs: MCP for other agents, and ACP for editors."""
