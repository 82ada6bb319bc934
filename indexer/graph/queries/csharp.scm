(identifier) @name
(lambda_expression) @function
(base_list [(identifier) (generic_name) (qualified_name)] @base)
(method_declaration returns: (_) @return_type)
(member_access_expression name: [(identifier) @key (generic_name (identifier) @key)]) @member
(member_access_expression expression: _ @of name: [(identifier) @key (generic_name (identifier) @key)]) @member
(member_binding_expression name: (identifier) @key) @member
(invocation_expression function: (_) @of) @call
(object_creation_expression type: (_) @of) @new
(generic_name (identifier) @of) @any_of
(nullable_type type: (_) @of) @any_of
(parenthesized_expression (_) @of) @any_of
"this" @self
"base" @super
(parameter type: (_)? @type name: (_) @variable)
(variable_declaration type: (_) @type (variable_declarator name: (_) @variable))
(variable_declaration type: (implicit_type) (variable_declarator name: (_) @variable (_) @value .))
(property_declaration type: (_) @type name: (_) @variable)
(using_directive) @import
