(simple_identifier) @name
(type_identifier) @type_name
(lambda_literal) @scope
(delegation_specifier [(user_type) @base (constructor_invocation (user_type) @base)])
(function_declaration (function_value_parameters) . (user_type) @return_type)
(navigation_expression . (_) @of (navigation_suffix (simple_identifier) @key)) @member
(call_expression . (_) @of) @call
(user_type . (type_identifier) @of) @any_of
(nullable_type (user_type) @of) @any_of
(this_expression) @self
(super_expression) @super
(parameter (simple_identifier) @variable . (_) @type)
(class_parameter (simple_identifier) @variable . (_) @type)
(variable_declaration (simple_identifier) @variable)
(property_declaration (variable_declaration (simple_identifier) @variable) . (_) @value)
(variable_declaration (simple_identifier) @variable . (_) @type)
(import_header) @import
