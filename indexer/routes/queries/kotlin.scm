(property_declaration (variable_declaration (simple_identifier) @variable) (string_literal) @body)

; Spring and JAX-RS.
(function_declaration (modifiers (annotation [(user_type) @method (constructor_invocation (user_type) @method)]))
  (#match? @method "^((Get|Post|Put|Patch|Delete|Request)Mapping|GET|POST|PUT|PATCH|DELETE)$")) @route
(class_declaration (modifiers (annotation [(user_type) @_f (constructor_invocation (user_type) @_f)]))
  (#any-of? @_f "RequestMapping" "Path" "Controller" "RestController")) @mount
(_ (modifiers (annotation (constructor_invocation (user_type) @_f (value_arguments [
    (value_argument . (_) @path .)
    (value_argument . (simple_identifier) @key . (_) @value)]))))
  (#match? @_f "Mapping$|^Path$")) @detail
