(command_name (word) @name @callee)
