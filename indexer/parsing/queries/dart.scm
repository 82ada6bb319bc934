(class_definition name: (_) @name) @type
(mixin_declaration (identifier) @name) @type
(enum_declaration name: (_) @name) @type
(type_alias . (type_identifier) @name . "=") @type
(type_alias (type_identifier) @name . [(type_parameters) (formal_parameter_list)]) @type
(extension_declaration class: (type_identifier) @name) @extension
(extension_type_declaration name: (_) @name) @type
(program (static_final_declaration_list (static_final_declaration . (identifier) @name) @value))
(program (initialized_identifier_list (initialized_identifier . (identifier) @name) @value))
; A body follows its signature, and no node holds both.
(program
  [(function_signature name: (_) @name) (getter_signature name: (_) @name) (setter_signature name: (_) @name)] @function
  . (function_body)? @end)
(lambda_expression parameters: (function_signature name: (_) @name)) @function
((method_signature [
  (function_signature name: (_) @name)
  (getter_signature name: (_) @name)
  (setter_signature name: (_) @name)
  (operator_signature (binary_operator) @name)
  (constructor_signature (identifier) @name . (formal_parameter_list))
  (factory_constructor_signature (identifier) @name . (formal_parameter_list))]) @function
  . (function_body) @end)
(declaration [
  (function_signature name: (_) @name)
  (getter_signature name: (_) @name)
  (setter_signature name: (_) @name)
  (constructor_signature (identifier) @name . (formal_parameter_list))
  (constant_constructor_signature (identifier) @name . (formal_parameter_list))
  (redirecting_factory_constructor_signature (identifier) @name . (formal_parameter_list))]) @function
