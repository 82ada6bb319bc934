; inherits: ecmascript
(abstract_class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(internal_module name: (_) @name) @module
(function_signature name: (_) @name) @function
(method_signature name: (_) @name) @function
(abstract_method_signature name: (_) @name) @function
(public_field_definition name: (_) @name value: (arrow_function)) @function
(public_field_definition name: (_) @name value: (call_expression arguments: (arguments . (arrow_function)))) @function
(public_field_definition decorator: (_) name: (_) @name) @value
(ambient_declaration (lexical_declaration (variable_declarator name: (identifier) @name) @value))
