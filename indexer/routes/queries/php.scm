(class_declaration name: (_) @variable body: (_) @body)
(const_element (name) @variable (_) @body)
(namespace_use_clause (qualified_name (name) @import) @as !alias)
(namespace_use_clause (qualified_name) @as alias: (name) @import)

; Laravel, Lumen and Slim.
([(scoped_call_expression scope: (_) @_router name: (_) @method arguments: (arguments . (_) @path . (_) @handler .))
  (member_call_expression object: (_) @_router name: (_) @method arguments: (arguments . (_) @path . (_) @handler .))] @route
  (#match? @_router "^\\W?(Route\\b|(app|router?|group|api)\\b)")
  (#any-of? @method "get" "post" "put" "patch" "delete" "options" "any" "view" "redirect"))
(_ name: (name) @_f arguments: (arguments . (_) @method . (_) @path . (_) @handler .) (#any-of? @_f "match" "map")) @route
(_ name: (name) @_f arguments: (arguments . (_) @path . (_) @controller)
  (#any-of? @_f "resource" "apiResource") (#set! resource "laravel")) @mount
(_ name: (name) @_f arguments: (arguments . (argument [(string) (encapsed_string)]) @path) (#any-of? @_f "prefix" "group")) @group
(_ name: (name) @_f arguments: (arguments . (_) @controller .) (#eq? @_f "controller")) @group
(_ name: (name) @_f arguments: (arguments . (argument (array_creation_expression))) (#eq? @_f "group")) @group
(_ name: (name) arguments: (arguments (argument (array_creation_expression (array_element_initializer (string) @key (_) @value))))) @detail
(_ name: (name) @_f arguments: (arguments (argument [(function_call_expression) (binary_expression)]) @target .) (#eq? @_f "group")) @mount
[(require_expression (_) @target) (require_once_expression (_) @target) (include_expression (_) @target)] @mount

; Symfony.
(method_declaration attributes: (_ (_ (attribute (name) @_f parameters: (arguments . (argument !name)? @path)))) (#eq? @_f "Route")) @route
(class_declaration attributes: (_ (_ (attribute (name) @_f parameters: (arguments . (argument !name)? @path)))) (#eq? @_f "Route")) @mount
(_ attributes: (_ (_ (attribute (name) @_f parameters: (arguments (argument name: (_) @key (_) @value))))) (#eq? @_f "Route")) @detail
