; inherits: c
(class_specifier name: (_) @name body: (_)) @type
(alias_declaration name: (_) @name) @type
(namespace_definition name: (_) @name) @module
(field_declaration declarator: (function_declarator) @name) @function
(field_declaration declarator: [
  (pointer_declarator declarator: (function_declarator))
  (reference_declarator (function_declarator))] @name) @function
; TEST(Suite, Name) { … }
((function_definition
  !type
  declarator: (function_declarator
    declarator: (identifier) @_macro
    parameters: (parameter_list
      . (parameter_declaration type: (type_identifier) @scope !declarator)
      . (parameter_declaration type: (type_identifier) @name !declarator) .))) @function
  (#match? @_macro "^[A-Z][A-Z_]+$"))
