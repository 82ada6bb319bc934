(let_declaration pattern: (identifier) @variable value: (_) @body)
(const_item name: (_) @variable value: (_) @body)
(function_item name: (_) @variable body: (_) @body)

; Rocket and actix.
(attribute_item (attribute [(identifier) @method (scoped_identifier name: (_) @method)] arguments: (token_tree . (string_literal) @path))
  (#any-of? @method "get" "post" "put" "patch" "delete" "head" "options" "route")) @route
(call_expression function: [(identifier) @_f (scoped_identifier name: (_) @_f)] arguments: (arguments . (_) @path .)
  (#any-of? @_f "scope" "resource")) @group
(call_expression
  function: (field_expression value: (call_expression function: (_) @method) field: (_) @_f) arguments: (arguments . (_) @handler .)
  (#eq? @_f "to")) @route
(call_expression function: (field_expression field: (_) @_f) arguments: (arguments . [(identifier) (scoped_identifier) (call_expression)] @target .)
  (#any-of? @_f "service" "configure" "merge") (#not-match? @target "^(web::)?(scope|resource)\\(|^Router::")) @mount

; Rocket's mounts, and axum.
(call_expression function: (field_expression field: (_) @_f) arguments: (arguments . (_) @path . (_))
  (#any-of? @_f "route" "nest" "mount")) @mount
(call_expression function: (field_expression field: (_) @_f) arguments: (arguments . (_) . (_) @target)
  (#any-of? @_f "nest" "mount") (#not-match? @target "^Router::")) @detail
(call_expression
  function: [(identifier) @method (scoped_identifier name: (_) @method) (field_expression field: (_) @method)]
  arguments: (arguments . [(identifier) (scoped_identifier) (closure_expression) (generic_function)] @handler .)
  (#any-of? @method "get" "post" "put" "patch" "delete" "head" "any")) @route
