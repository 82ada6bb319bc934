(simple_identifier) @name
(type_identifier) @type_name
(value_argument_label (_) @ignore)
(parameter external_name: (_) @ignore)
(lambda_literal) @scope
(inheritance_specifier inherits_from: (_) @base)
(navigation_expression target: (_) @of suffix: (navigation_suffix suffix: (simple_identifier) @key)) @member
(prefix_expression "." (simple_identifier) @member)
(call_expression . (_) @of) @call
(user_type . (type_identifier) @of) @any_of
(optional_type (user_type) @of) @any_of
(type_annotation (_) @of) @any_of
(self_expression) @self
(super_expression) @super
(parameter (simple_identifier) @variable . [(user_type) (optional_type) (array_type) (function_type)] @type)
(property_declaration name: (pattern bound_identifier: (_) @variable) value: (_) @value)
(property_declaration name: (pattern bound_identifier: (_) @variable) (type_annotation) @type)
(import_declaration) @import
