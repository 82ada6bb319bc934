(class_declaration name: (_) @name) @type
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @function
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
(assignment_expression
  left: (member_expression property: (_) @name)
  right: [(arrow_function) (function_expression)]) @function
(program (lexical_declaration (variable_declarator name: (identifier) @name) @value))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name) @value))
(program (variable_declaration (variable_declarator name: (identifier) @name) @value))
(export_statement (variable_declaration (variable_declarator name: (identifier) @name) @value))
(variable_declarator name: (identifier) @name value: (class)) @type
; A function behind a wrapper that returns one. Other calls, such as `map`, take a function and return data.
((variable_declarator
  name: (identifier) @name
  value: (call_expression function: [(identifier) @_wrapper (member_expression property: (_) @_wrapper)])) @function
  (#any-of? @_wrapper "useCallback" "memo" "forwardRef" "observer" "debounce" "throttle" "memoize"))
((assignment_expression
  left: (member_expression object: (_) @_owner property: (_) @name)
  right: (call_expression arguments: (arguments [(arrow_function) (function_expression)]))) @function
  (#any-of? @_owner "exports" "module.exports"))
