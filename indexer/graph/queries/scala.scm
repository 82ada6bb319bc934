(identifier) @name
(type_identifier) @name
(lambda_expression) @scope
(extends_clause type: (_) @base)
(function_definition return_type: (_) @return_type)
(field_expression value: (_) @of field: (_) @key) @member
(call_expression function: (_) @of) @call
(instance_expression . (_) @of) @new
(generic_type type: (_) @of) @any_of
(generic_function function: (_) @of) @any_of
((identifier) @self (#eq? @self "this"))
((identifier) @super (#eq? @super "super"))
(parameter name: (_) @variable type: (_) @type)
(class_parameter name: (_) @variable type: (_) @type)
(val_definition pattern: (identifier) @variable value: (_) @value)
(var_definition pattern: (identifier) @variable value: (_) @value)
(import_declaration) @import
