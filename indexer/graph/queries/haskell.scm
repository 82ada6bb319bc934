[(variable) (constructor) (name)] @name
(signature name: (_) @ignore)
(qualified id: (_) @key) @member
(apply function: [(variable) (constructor) (qualified)] @callee)
(patterns (variable) @variable)
(import) @import
