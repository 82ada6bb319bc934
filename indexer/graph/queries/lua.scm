(identifier) @name
(field name: (identifier) @ignore)
(function_definition) @function
(dot_index_expression table: (_) @of field: (_) @key) @member
(method_index_expression table: (_) @of method: (_) @key) @member
(function_call name: (_) @of) @call
((identifier) @self (#eq? @self "self"))
(parameters name: (_) @variable)
(variable_declaration (assignment_statement
  (variable_list name: (identifier) @variable)
  (expression_list . value: [(function_call) (string) (number) (dot_index_expression) (identifier)])))
