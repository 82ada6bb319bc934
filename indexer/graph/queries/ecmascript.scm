[(identifier) (shorthand_property_identifier)] @name
[(statement_block) (for_statement) (for_in_statement) (catch_clause) (switch_body)] @scope
[(arrow_function) (function_expression) (generator_function)] @function
[(object) (class)] @object
(return_statement (_) @return_value)
(arrow_function body: (expression) @return_value)
(object (spread_element (_) @wildcard))
(method_definition "get" name: (_) @getter)

; Expressions
(member_expression object: (_) @of property: (_) @key) @member
(call_expression function: (_) @of) @call
(new_expression constructor: (_) @of) @new
(decorator [(identifier) (member_expression)] @callee)
(subscript_expression object: (_) @of) @element
(parenthesized_expression (_) @of) @any_of
(await_expression (_) @of) @any_of
(binary_expression left: (_) @of operator: ["??" "||"] right: (_) @of) @any_of
(augmented_assignment_expression left: (_) @of operator: ["??=" "||="] right: (_) @of) @any_of
(ternary_expression consequence: (_) @of alternative: (_) @of) @any_of
[(string) (template_string) (number) (regex) (array)] @builtin
(array . [(identifier) (new_expression) (call_expression)] @item) @container
[(null) (undefined)] @null
(this) @self
(super) @super
((call_expression function: (member_expression object: (_) @of property: (_) @_name)) @any_of
  (#eq? @_name "bind"))
((member_expression object: (_) @of property: (_) @_name) @any_of (#eq? @_name "prototype"))
((call_expression function: [(identifier) @_global (member_expression object: (identifier) @_global)]) @builtin
  (#any-of? @_global "String" "Number" "Math" "Date" "Buffer"))
(array . (spread_element (_) @of)) @any_of

; Declarations
(arrow_function parameter: (_) @variable)
(catch_clause parameter: (identifier) @variable)
(array_pattern (identifier) @variable)
(rest_pattern (identifier) @variable)
(assignment_pattern left: (identifier) @variable)
(pair_pattern value: (identifier) @variable)
(shorthand_property_identifier_pattern) @member @variable @value
(pair_pattern key: (property_identifier) @member)
(function_expression name: (_) @variable)
(variable_declarator name: (identifier) @variable)
(variable_declarator name: (identifier) @variable value: (_) @value)
(variable_declaration (variable_declarator name: (identifier) @hoisted))
(assignment_expression left: (identifier) @assigned right: (_) @value)
((assignment_expression
  left: (member_expression object: (_) @owner @outer_scope property: (_) @attached_method)
  right: [(arrow_function) (function_expression)])
  (#not-any-of? @owner "exports" "module.exports" "module" "window" "globalThis" "global"))
(variable_declarator
  name: (object_pattern [
    (shorthand_property_identifier_pattern) @member
    (object_assignment_pattern left: (shorthand_property_identifier_pattern) @member)
    (pair_pattern key: (property_identifier) @member)])
  value: (_) @of)
(pair_pattern key: (property_identifier) @value value: (identifier) @variable)
(for_in_statement kind: _ left: (identifier) @variable right: (_) @items)
((call_expression
  function: (member_expression object: (_) @items property: (_) @_name)
  arguments: (arguments . (arrow_function [(identifier) @variable (formal_parameters . (_ . (identifier) @variable .))] . (_))))
  (#any-of? @_name "map" "flatMap" "filter" "find" "forEach" "some" "every"))
(pair key: (property_identifier) @variable value: (_) @value)
(object (shorthand_property_identifier) @variable @value)

; Imports and exports
(import_statement) @import
(export_statement (export_clause)) @import
(import_statement source: (string (string_fragment) @module @of) @any_of)
(export_statement source: (string (string_fragment) @module @of) @any_of)
(call_expression function: (import) arguments: (arguments . (string (string_fragment) @module @of))) @any_of
((call_expression function: (identifier) @_name arguments: (arguments . (string (string_fragment) @module @of))) @any_of
  (#eq? @_name "require"))
(import_statement (import_clause (named_imports (import_specifier name: _ @member))) source: (_) @of)
(import_specifier name: (_) @alias @value !alias)
(import_specifier name: _ @value alias: (_) @alias)
((import_statement (import_clause (identifier) @member) source: (_) @of) (#set! name "default"))
(import_clause (identifier) @alias @value)
(import_statement (import_clause (namespace_import (identifier) @alias)) source: (_) @value)
(export_statement (export_clause (export_specifier name: _ @member)) source: (_) @of)
(export_statement (export_clause (export_specifier name: _ @alias @value !alias)) source: (_))
(export_specifier name: _ @value alias: (_) @alias)
(export_statement (namespace_export (identifier) @alias) source: (_) @value)
(export_statement "*" source: (_) @wildcard)
(export_statement "default" @alias value: (_) @value)
((export_statement "default" @alias declaration: (_ name: (_) @value)))
((variable_declarator
  name: (object_pattern [
    (shorthand_property_identifier_pattern) @alias @value
    (pair_pattern key: (_) @value value: (identifier) @alias)]) @import
  value: [(call_expression function: (_) @_name) (await_expression (call_expression function: (_) @_name))])
  (#any-of? @_name "require" "import"))
((variable_declarator
  name: (identifier) @alias
  value: [(call_expression function: (_) @_name) (member_expression object: (call_expression function: (_) @_name))] @value)
  (#eq? @_name "require"))
((assignment_expression left: (member_expression) @_exports right: (object) @wildcard) (#eq? @_exports "module.exports"))
((assignment_expression left: (member_expression) @alias right: (identifier) @value)
  (#eq? @alias "module.exports") (#set! name "default"))
((assignment_expression
  left: (member_expression) @_exports
  right: (object (pair key: (property_identifier) @alias value: (identifier) @value)))
  (#eq? @_exports "module.exports"))
((assignment_expression left: (member_expression object: (_) @_exports property: (_) @alias) right: (identifier) @value)
  (#any-of? @_exports "exports" "module.exports") (#not-eq? @alias @value))
((call_expression function: (import) arguments: (arguments . (string (string_fragment) @of) @member @import))
  (#match? @of "[.](vue|svelte|astro)$") (#set! name "default"))

; Components
((pair key: (_) @_key value: [(string) (template_string)] @unparsed) (#eq? @_key "template"))
((object (pair key: (_) @_key value: (object) @part)) @options
  (#any-of? @_key "methods" "computed" "props" "components" "directives"))
((object (method_definition name: (_) @_key body: (_ (return_statement (object) @part)))) @options
  (#any-of? @_key "data" "setup"))
((object (pair key: (_) @_key value: (arrow_function body: (parenthesized_expression (object) @part)))) @options
  (#eq? @_key "data"))
((object (pair key: (_) @_key value: (array (identifier) @part @mixin))) @options (#eq? @_key "mixins"))
((object (pair key: (_) @_key value: (object) @part @watchers)) @options (#eq? @_key "watch"))
((pair key: (_) @_key value: (object (shorthand_property_identifier) @alias @value))
  (#any-of? @_key "methods" "computed" "components"))
((method_definition name: (_) @_key body: (_ (return_statement (object (shorthand_property_identifier) @alias @value))))
  (#any-of? @_key "data" "setup"))
((call_expression function: (identifier) @callee arguments: (arguments . (object) @of)) @any_of
  (#eq? @callee "defineComponent"))
([(shorthand_property_identifier) (shorthand_property_identifier_pattern)] @shorthand (#set! expand "{key}: {value}"))
