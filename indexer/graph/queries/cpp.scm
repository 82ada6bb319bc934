; inherits: c
(namespace_identifier) @name
(lambda_expression) @function
(base_class_clause [(type_identifier) (qualified_identifier) (template_type)] @base)
(qualified_identifier scope: (_) @of name: [(identifier) (type_identifier)] @key) @member
(template_type name: (_) @of) @any_of
(template_function name: (_) @of) @any_of
(new_expression type: (_) @of) @new
(this) @self
(placeholder_type_specifier) @unknown
(parameter_declaration type: (_) @type declarator: (reference_declarator (identifier) @variable))
(using_declaration) @import
