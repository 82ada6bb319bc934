; inherits: c
(class_interface superclass: (_) @base)
(class_interface (parameterized_arguments (type_name (type_identifier) @base)))
(protocol_reference_list (identifier) @base)
(method_declaration . (method_type) @return_type)
(method_definition . (method_type) @return_type)
(method_type (type_name (type_identifier) @of)) @any_of
(message_expression method: (_) @member)
(message_expression receiver: (_) @of . method: (_) @member)
(message_expression receiver: (_) . method: (_) @of) @call
((message_expression receiver: (_) @of . method: (_) @_name) @new (#match? @_name "^(alloc|new|init)"))
(selector_expression (identifier) @member)
((identifier) @self (#eq? @self "self"))
((identifier) @super (#eq? @super "super"))
(_ (method_parameter) . (identifier) @ignore)
(method_parameter (method_type) @type (identifier) @variable)
(struct_declaration (struct_declarator [(identifier) @variable (pointer_declarator declarator: (identifier) @variable)]))
(struct_declaration (type_identifier) @type (struct_declarator (pointer_declarator declarator: (identifier) @variable)))
