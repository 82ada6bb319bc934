(identifier) @name
((call function: (_) @_name arguments: (argument_list (keyword_argument name: (_) @ignore)))
  (#not-match? @_name "(^|[.])_?[A-Z]\\w*$|^cls$"))
((call function: (_) @of arguments: (argument_list (keyword_argument name: (_) @member @keyword)))
  (#match? @of "(^|[.])_?[A-Z]\\w*$|^cls$"))
(class_definition superclasses: (argument_list (keyword_argument name: (_) @ignore)))
[(lambda) (list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope
(default_parameter value: (_) @outer_scope)
(typed_parameter type: (_) @outer_scope)
(typed_default_parameter type: (_) @outer_scope value: (_) @outer_scope)
(function_definition return_type: (_) @outer_scope @return_type)
(return_statement (_) @return_value)
(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript) (call)] @base))
((decorated_definition (decorator) @_decorator (function_definition name: (_) @getter))
  (#match? @_decorator "property$"))

; Expressions
(attribute object: (_) @of attribute: (_) @key) @member
(call function: (_) @of) @call
((call function: [(identifier) @_name (attribute attribute: (_) @_name)] @of) @new (#match? @_name "^[A-Z]"))
(decorator [(identifier) (attribute)] @callee)
(subscript value: (_) @of) @element
(parenthesized_expression (_) @of) @any_of
(await (_) @of) @any_of
(boolean_operator (_) @of) @any_of
(conditional_expression . (_) @of (_) (_) @of .) @any_of
(list . (_) @item) @container
(list_comprehension body: (_) @item) @container
[(string) (integer) (float) (dictionary)] @builtin
(none) @null
((identifier) @self (#any-of? @self "self" "cls" "Self"))
((call function: (identifier) @_name) @super (#eq? @_name "super"))
((call function: (identifier) @_name arguments: (argument_list . (_) @of)) @instance (#eq? @_name "cast"))

; Types
(type (_) @of) @any_of
(union_type (_) @of) @any_of
(type (binary_operator (_) @of) @any_of)
(type (binary_operator (binary_operator (_) @of) @any_of))
(member_type (_) @of (identifier) @key) @member
(generic_type (identifier) @of (type_parameter (_) @item .)) @container
(type (subscript value: (_) @of subscript: (_) @item .) @container)
(class_definition superclasses: (argument_list (subscript value: (_) @of) @any_of))
((generic_type (identifier) @_name (type_parameter (_) @of)) @any_of (#any-of? @_name "Optional" "Union"))
((generic_type (identifier) @_name (type_parameter . (_) @of)) @any_of
  (#any-of? @_name "Annotated" "ClassVar" "Final" "Type" "type" "Awaitable"))
((type (subscript value: (attribute attribute: (_) @_name) . subscript: (_) @of) @any_of)
  (#any-of? @_name "Optional" "Union" "Annotated" "ClassVar" "Final" "Type" "Awaitable"))
((type (string (string_content) @name @of) @any_of) (#match? @name "^\\w+$"))
((type (string (string_content) @string_type) @unknown) (#not-match? @string_type "^\\w+$"))
((generic_type (identifier) @_name (type_parameter (type (string (string_content) @ignore))))
  (#eq? @_name "Literal"))
((generic_type (identifier) @_name (type_parameter (type) (type (string (string_content) @ignore))))
  (#eq? @_name "Annotated"))
((type [(identifier) (attribute)] @unknown) (#match? @unknown "^(\\w+\\.)?(Any|object)$"))

; Declarations
([(parameters (identifier) @variable) (lambda_parameters (identifier) @variable)])
(list_splat_pattern (identifier) @variable)
(dictionary_splat_pattern (identifier) @variable)
(default_parameter name: (identifier) @variable)
(typed_parameter (identifier) @variable type: (_) @type)
(typed_default_parameter name: (_) @variable type: (_) @type)
([(pattern_list (identifier) @variable) (tuple_pattern (identifier) @variable) (list_pattern (identifier) @variable)])
(assignment left: (identifier) @variable right: (_) @value)
(assignment left: (identifier) @variable type: (_) @type)
((assignment left: (attribute object: (identifier) @_self attribute: (_) @field) right: (_) @value)
  (#eq? @_self "self"))
((assignment left: (attribute object: (identifier) @_self attribute: (_) @field) type: (_) @type)
  (#eq? @_self "self"))
(named_expression name: (_) @variable value: (_) @value)
(for_statement left: (identifier) @variable right: (_) @items)
(for_in_clause left: (identifier) @variable right: (_) @items)
(as_pattern . (_) @value alias: (as_pattern_target (identifier) @variable))
(as_pattern_target (tuple (identifier) @variable))
(global_statement (identifier) @alias @value) @outer_scope
(nonlocal_statement (identifier) @alias @value) @outer_scope
(class_pattern (dotted_name . (identifier) @of .) @any_of)

; Imports
[(import_statement) (import_from_statement)] @import
(import_statement name: (dotted_name . (identifier) @module @alias @value))
(import_statement name: (dotted_name (identifier) @ignore))
(import_statement name: (aliased_import name: (dotted_name (identifier) @ignore)))
(import_statement name: (aliased_import name: (_) @module @value alias: (_) @alias))
(import_from_statement module_name: (_) @module)
(import_from_statement module_name: [(dotted_name (_) @ignore) (relative_import (dotted_name (_) @ignore))])
(import_from_statement module_name: (_) @of name: (dotted_name (identifier) @member @alias @value))
(import_from_statement
  module_name: (_) @of
  name: (aliased_import name: (dotted_name (identifier) @member @value) alias: (_) @alias))
(import_from_statement module_name: (_) @wildcard (wildcard_import))
((assignment left: (identifier) @_name right: (_ (string (string_content) @name))) (#eq? @_name "__all__"))
