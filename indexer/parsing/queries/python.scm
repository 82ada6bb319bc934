(class_definition name: (_) @name) @type
(function_definition name: (_) @name) @function
(module (assignment left: (identifier) @name) @value)
(module (expression_statement (assignment left: (identifier) @name)) @value)
(type_alias_statement . (type [(identifier) @name (generic_type . (identifier) @name)])) @type
