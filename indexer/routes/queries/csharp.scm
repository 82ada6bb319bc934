(variable_declarator name: (_) @variable (_) @body)
(class_declaration name: (_) @variable body: (_) @body)
(method_declaration name: (_) @variable body: (_) @body)

; Controllers with attributes.
(method_declaration (attribute_list (attribute name: (_) @method)) (#match? @method "^(Http(Get|Post|Put|Patch|Delete|Head)|Route)$")) @route
(class_declaration (attribute_list (attribute name: (_) @_f)) (#any-of? @_f "Route" "RoutePrefix")) @mount
(_ (attribute_list (attribute name: (_) @_f (attribute_argument_list . (attribute_argument !name) @path)))
  (#match? @_f "^(Http[A-Z]\\w+|Route|RoutePrefix)$")) @detail

; Controllers under the default route.
((class_declaration name: (_) @_name body: (_ (method_declaration (modifier) @_public) @route)) @_class
  (#match? @_name "Controller$") (#eq? @_public "public") (#not-match? @_class "\\[(Route|ApiController|Http\\w+\\(\")")
  (#set! path "'[controller]/[action]/{id?}'"))
((class_declaration body: (_ (method_declaration name: (_) @_name) @detail)) @_class
  (#eq? @_name "Index") (#not-match? @_class "\\[(Route|ApiController|Http\\w+\\(\")") (#set! path "'[controller]'"))

; Minimal APIs.
(invocation_expression
  function: (member_access_expression expression: (_) @router name: (_) @method)
  arguments: (argument_list . (_) @path (_) @handler .)
  (#match? @method "^Map(Get|Post|Put|Patch|Delete|Methods|Forwarder)?$")) @route
(invocation_expression
  function: (member_access_expression expression: (_) @router name: (_) @_f) arguments: (argument_list . (_) @path)
  (#eq? @_f "MapGroup")) @group
(invocation_expression
  function: (member_access_expression expression: (_) @router name: (_) @target) arguments: (argument_list) @_none
  (#match? @target "^Map") (#eq? @_none "()")) @mount
