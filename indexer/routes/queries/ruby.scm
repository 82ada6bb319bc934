; Rails and Sinatra.
(call arguments: (argument_list (pair key: [(hash_key_symbol) (simple_symbol)] @key value: (_) @value))) @detail

(call !receiver method: (_) @method arguments: (argument_list . [(string) (simple_symbol)] @path @action)
  (#any-of? @method "get" "post" "put" "patch" "delete" "match")) @route
(call !receiver method: (_) @method arguments: (argument_list . (pair key: [(string) (simple_symbol)] @path value: (_) @handler))
  (#any-of? @method "get" "post" "put" "patch" "delete" "match")) @route
(call method: (_) @_f block: (_) @handler (#any-of? @_f "get" "post" "put" "patch" "delete")) @detail
(call !receiver method: (_) @_f arguments: (argument_list . (string)? @handler)
  (#eq? @_f "root") (#set! path "''") (#set! method "GET")) @route

(call !receiver method: (_) @_f arguments: (argument_list . [(string) (simple_symbol)] @path @module)
  (#eq? @_f "namespace")) @group
(call !receiver method: (_) @_f arguments: (argument_list . [(string) (simple_symbol)]? @path)
  (#eq? @_f "scope") block: (_)) @group
(call !receiver method: (_) @_f arguments: (argument_list . (_) @controller) (#eq? @_f "controller")) @group
(call !receiver method: (_) @_f arguments: (argument_list [(string) (simple_symbol)] @path @controller)
  (#eq? @_f "resources") (#set! resource "rails")) @group
(call !receiver method: (_) @_f arguments: (argument_list . [(string) (simple_symbol)] @path @controller)
  (#eq? @_f "resource") (#set! resource "rails_singular")) @group
(call !receiver method: (_) @_f arguments: (argument_list . (_) @target) (#eq? @_f "draw")) @mount
