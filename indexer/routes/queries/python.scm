(assignment left: (identifier) @variable right: (_) @body)
(augmented_assignment left: (identifier) @variable right: (_) @body)
(function_definition name: (_) @variable body: (_) @body)
(class_definition name: (_) @variable body: (_) @body)
(import_from_statement module_name: (_) @from name: [(dotted_name) @import (aliased_import name: (_) @as alias: (_) @import)])
(import_statement name: (aliased_import name: (_) @as alias: (_) @import))

(call arguments: (argument_list (keyword_argument name: (_) @key value: (_) @value))) @detail
(decorator (call arguments: (argument_list (keyword_argument name: (_) @key value: (_) @value)))) @detail

; FastAPI, Flask and their like.
(decorator (call function: (attribute object: (_) @router attribute: (_) @method))
  (#any-of? @method "route" "api_route" "websocket" "get" "post" "put" "patch" "delete" "head" "options")
  (#not-match? @router "mock$")) @route
(decorator (call function: (attribute) arguments: (argument_list . [(string) (identifier) (binary_operator)] @path))) @detail
((decorator (call function: (attribute attribute: (_) @_f) arguments: (_) @_arguments)) @detail
  (#eq? @_f "route") (#not-match? @_arguments "methods") (#set! method "GET"))
(call function: (_) @_f (#match? @_f "(APIRouter|Blueprint)$")) @group
(call function: (attribute object: (_) @router attribute: (_) @_f) arguments: (argument_list . (_) @target)
  (#any-of? @_f "include_router" "register_blueprint" "add_namespace")) @mount
(call function: (attribute object: (_) @router attribute: (_) @_f) arguments: (argument_list . (_) @path . (_) @target)
  (#any-of? @_f "mount" "add_router" "add_subapp")) @mount
(call function: (attribute object: (_) @router attribute: (_) @method) arguments: (argument_list . (_) @path)
  (#match? @method "^add_(url_rule|(api_)?route|get|post|put|patch|delete)$")) @route
(call function: (attribute attribute: (_) @_f) arguments: (argument_list . (_) [(identifier) (attribute) (call)] @handler)
  (#match? @_f "^add_")) @detail
(call function: (attribute object: (_) @router attribute: (_) @_f) arguments: (argument_list . (_) @handler (string) @path)
  (#eq? @_f "add_resource")) @route

; Django and Starlette.
(call function: (identifier) @_f arguments: (argument_list . (_) @path . (_) @handler)
  (#any-of? @_f "path" "re_path" "url" "Route" "WebSocketRoute") (#not-match? @handler "^include\\(|\\.urls$")) @route
(call function: (identifier) @_f arguments: (argument_list . (_) @path . (_) @_included)
  (#any-of? @_f "path" "re_path" "url" "Mount") (#match? @_included "^(include\\(|routes=)|\\.urls$")) @mount
(call arguments: (argument_list . (_) . [
  (attribute) @target
  (call arguments: (argument_list . [(string) (identifier) (attribute)] @target))
  (call arguments: (argument_list . (tuple . [(string) (identifier) (attribute)] @target)))])
  (#not-match? @target "views?\\.|^admin\\.site")) @detail

; Django REST framework.
(call function: (attribute object: (_) @router attribute: (_) @_f) arguments: (argument_list . (string) @path . (_) @controller @target)
  (#eq? @_f "register") (#set! resource "django")) @mount
(decorator (call function: (identifier) @_f) (#eq? @_f "action") (#set! path "'[action]'") (#set! method "GET")) @route
