(short_var_declaration left: (_ . (identifier) @variable) right: (_ . (_) @body))
(assignment_statement left: (_ . (identifier) @variable) right: (_ . (_) @body))
([(const_spec name: (_) @variable value: (_ . (_) @body)) (var_spec name: (_) @variable value: (_ . (_) @body))])
(function_declaration name: (_) @variable body: (_) @body)
(method_declaration name: (_) @variable body: (_) @body)

; net/http, gin, echo, chi, gorilla and fiber. Middleware may come before the handler or after it.
(call_expression
  function: (selector_expression operand: (_) @router field: (_) @method)
  arguments: (argument_list . (_) @path (_) @handler)
  (#match? @method "^(Handle|HandleFunc|GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|Any|Get|Post|Put|Patch|Delete|Head|All)$")
  (#not-match? @router "(?i)client|request|cache|^c$")
  (#not-match? @path "^(\"[A-Z]+\"|http\\.Method\\w+|ctx)$")
  (#not-match? @handler "^(nil|&|\"|http\\.StripPrefix)")) @route
(call_expression
  function: (selector_expression operand: (_) @router field: (_) @_f)
  arguments: (argument_list . (_) @method . (_) @path (_) @handler)
  (#any-of? @_f "Handle" "HandlerFunc" "Method" "MethodFunc" "Add") (#match? @method "^(\"[A-Z]+\"|http\\.Method\\w+)$")) @route
(call_expression
  function: (selector_expression operand: (call_expression) field: (_) @method) arguments: (argument_list . (_) @handler .)
  (#any-of? @method "Handler" "HandlerFunc")) @route
(call_expression function: (selector_expression operand: (call_expression) @detail field: (_) @_f) arguments: (_) @method
  (#eq? @_f "Methods"))

(call_expression
  function: (selector_expression operand: (_) @router field: (_) @_f) arguments: (argument_list . (_) @path)
  (#any-of? @_f "Group" "Route" "PathPrefix" "Path") (#not-match? @path "^func")) @group
(call_expression
  function: (selector_expression operand: (_) @router field: (_) @_f)
  arguments: (argument_list . (_) @path . [(identifier) (selector_expression) (call_expression)] @target .)
  (#any-of? @_f "Mount" "Route" "StripPrefix")) @mount

; A group that is passed to a function prefixes the routes that it declares.
(call_expression function: (_) @target arguments: (argument_list (identifier) @router)
  (#match? @target "(?i)rout|regist|mount|setup|init|new\\w*(handler|controller|api)") (#not-match? @router "^(ctx|db|cfg|log)")) @mount
(call_expression function: (_) @target arguments: (argument_list (call_expression function: (_) @_f) @detail)
  (#match? @_f "\\.(Group|Subrouter)$"))
