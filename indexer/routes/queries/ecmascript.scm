(variable_declarator name: (identifier) @variable value: (_) @body)
(function_declaration name: (_) @variable body: (_) @body)
(class_declaration name: (_) @variable body: (_) @body)

(import_statement (import_clause [(identifier) @import (namespace_import (identifier) @import)]) source: (_) @from)
(import_statement (import_clause (named_imports (import_specifier name: (_) @import !alias))) source: (_) @from)
(import_statement (import_clause (named_imports (import_specifier name: (_) @as alias: (_) @import))) source: (_) @from)
(variable_declarator
  name: [(identifier) @import
         (object_pattern [(shorthand_property_identifier_pattern) @import (pair_pattern key: (_) @as value: (identifier) @import)])]
  value: (call_expression function: (identifier) @_f arguments: (arguments (string) @from))
  (#eq? @_f "require"))
(variable_declarator
  name: (identifier) @import
  value: [(arrow_function body: (call_expression function: (import) arguments: (arguments (string) @from)))
          (call_expression arguments: (arguments (arrow_function body: (call_expression function: (import) arguments: (arguments (string) @from)))))])

; Express, Koa, Fastify and Hono. An HTTP client has the same methods, so the router or the handler must look like one.
(call_expression
  function: (member_expression object: (_) @router property: (_) @method)
  arguments: (arguments . (_) @path (_) @handler .)
  (#any-of? @method "get" "post" "put" "patch" "delete" "head" "options" "all" "ws")
  (#not-match? @router "\\.route\\(")
  (#match? @router "(?i)^(this\\.)?(\\w*(app|router?s?|server|fastify)\\w*|r)\\b|^(new Hono|(express\\.)?Router)")) @route
(call_expression
  function: (member_expression object: (_) @router property: (_) @method)
  arguments: (arguments . (_) @path (_) @handler .)
  (#any-of? @method "get" "post" "put" "patch" "delete" "all")
  (#match? @path "^./")
  (#not-match? @router "(?i)axios|client|http|request|mock|\\$")
  (#match? @handler "^(\\w+\\()?(async\\b|function\\b|\\([^()]*\\)\\s*=>|\\w+\\s*=>)|(?i:^[\\w.(]*(controller|handler|ctrl))")) @route
(call_expression
  function: (member_expression object: (call_expression) @_chain property: (_) @method)
  arguments: (arguments (_) @handler .)
  (#any-of? @method "get" "post" "put" "patch" "delete" "all")
  (#match? @_chain "^[\\w.\\s]+\\.route\\([^,()]*\\)")) @route
(call_expression
  function: (member_expression object: (_) @router property: (_) @_f)
  arguments: (arguments . [(string) (template_string)] @path .)
  (#any-of? @_f "route" "basePath" "prefix")) @group
(new_expression constructor: (_) @_f (#match? @_f "Router$")) @group
(call_expression
  function: (member_expression object: (_) @router property: (_) @_f)
  arguments: (arguments . (_) @path (_) @target .)
  (#any-of? @_f "use" "route")) @mount
(call_expression
  function: (member_expression object: (_) @router property: (_) @_f)
  arguments: (arguments . (_) @target .)
  (#eq? @_f "use")) @mount
(call_expression
  function: (member_expression object: (_) @router property: (_) @_f)
  arguments: (arguments . (_) @target . (object (pair key: (_) @key value: (_) @value)))
  (#eq? @_f "register") (#eq? @key "prefix")) @mount
(new_expression arguments: (arguments (object (pair key: (_) @key value: (_) @value)))) @detail

; Route objects: Vue Router, Angular, React Router, Fastify and hapi.
(object (pair key: (_) @_k) (#any-of? @_k "component" "Component" "loadComponent" "element" "lazy") (#set! method "GET")) @route
(object (pair key: (_) @_k) (#eq? @_k "handler")) @route
(object (pair key: (_) @_k) (#any-of? @_k "children" "loadChildren")) @mount
(object (pair key: (_) @key value: (_) @value)
  (#any-of? @key "path" "url" "method" "component" "Component" "loadComponent" "loadChildren" "element" "lazy" "handler")) @detail

; NestJS.
(decorator (call_expression function: (identifier) @method arguments: (arguments . (_)? @path))
  (#any-of? @method "Get" "Post" "Put" "Patch" "Delete" "Head" "Options" "All" "Sse")) @route
(_ (decorator (call_expression function: (identifier) @_f arguments: (arguments . [(string) (template_string) (array) (identifier) (member_expression)]? @path)))
  (#any-of? @_f "Controller" "JsonController" "RestController")) @mount
(_ (decorator (call_expression function: (identifier) @_f arguments: (arguments (object (pair key: (_) @key value: (_) @value)))))
  (#eq? @_f "Controller")) @detail
