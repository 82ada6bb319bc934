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

; Ktor.
(call_expression (simple_identifier) @method (call_suffix (value_arguments . (_) @path)? (annotated_lambda))
  (#any-of? @method "get" "post" "put" "patch" "delete")) @route
(call_expression (simple_identifier) @_f (call_suffix (value_arguments . (_) @path) (annotated_lambda)) (#eq? @_f "route")) @mount
