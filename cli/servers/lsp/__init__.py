"""`mc lsp`: tab completion and navigation for editors."""
