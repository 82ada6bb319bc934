(identifier) @name
(type_identifier) @type_name
(field_expression argument: (_) @of field: (field_identifier) @key) @member
(call_expression function: (_) @of) @call
(parenthesized_expression (_) @of) @any_of
(struct_specifier name: (_) @of) @any_of
(preproc_params (identifier) @variable)
(field_declaration type: (_) @type declarator: [(field_identifier) @variable (_ declarator: (field_identifier) @variable !parameters)])
(parameter_declaration type: (_) @type declarator: [(identifier) @variable (_ declarator: (identifier) @variable)])
(compound_statement (declaration
  type: (_) @type
  declarator: [
    (identifier) @variable
    (pointer_declarator declarator: (identifier) @variable)
    (init_declarator declarator: [(identifier) @variable (pointer_declarator declarator: (identifier) @variable)])]))
(declaration declarator: (function_declarator parameters: (_) @scope))
(function_definition type: (_) @return_type)
