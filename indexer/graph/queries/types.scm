; inherits: ecmascript
(type_identifier) @type_name
[(function_type) (call_signature) (constructor_type) (construct_signature)] @function
(object_type) @object
[(type_alias_declaration value: (conditional_type)) (index_signature)] @scope
([(internal_module body: (_) @no_scope) (ambient_declaration (statement_block) @no_scope)])
(extends_clause value: (_) @base)
(implements_clause (_) @base)
(extends_type_clause type: (_) @base)
(variable_declarator type: (_) @type value: (object) @implements)
(satisfies_expression (object) @implements (_) @type)
(as_expression (object) @implements (_) @type)
(_ return_type: (_) @return_type)
(method_signature "get" name: (_) @getter)

; Expressions
(non_null_expression (_) @of) @any_of
(satisfies_expression . (_) @of) @any_of
(as_expression . (_) @of) @any_of
(as_expression (_) (_) @of .) @instance

; Types
(type_annotation (_) @of) @any_of
(parenthesized_type (_) @of) @any_of
(readonly_type (_) @of) @any_of
(union_type (_) @of) @any_of
(intersection_type (_) @of) @any_of
(type_query (_) @of) @any_of
(constraint (_) @of) @any_of
(this_type) @self
(nested_type_identifier module: (_) @of name: (_) @key) @member
(nested_identifier object: (_) @of property: (_) @key) @member
(lookup_type . (_) @of (literal_type (string (string_fragment) @key))) @member
(array_type (_) @item) @container
(generic_type name: (_) @of type_arguments: (type_arguments (_) @item .)) @container
((generic_type name: (_) @_name type_arguments: (type_arguments . (_) @of)) @any_of
  (#any-of? @_name "Promise" "PromiseLike" "Awaited" "Partial" "Required" "Readonly" "NonNullable" "Omit" "Pick" "InstanceType"))
((generic_type name: (_) @_name type_arguments: (type_arguments . (_) @item)) @container
  (#match? @_name "(Generator|Iterator|Iterable)$"))
((generic_type name: (_) @_name type_arguments: (type_arguments . (_) @of)) @call (#eq? @_name "ReturnType"))
[(predefined_type) (literal_type)] @builtin
(literal_type [(null) (undefined)]) @null
((predefined_type) @unknown (#any-of? @unknown "any" "unknown" "object"))

; Declarations
(type_parameter name: (_) @type_parameter constraint: (_)? @value)
(mapped_type_clause name: (_) @type_parameter)
(infer_type . (_) @type_parameter)
(index_signature name: (_) @variable)
(required_parameter pattern: (identifier) @variable type: (_)? @type)
(optional_parameter pattern: (identifier) @variable type: (_)? @type)
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @field type: (_)? @type)
(optional_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @field type: (_)? @type)
(required_parameter
  pattern: (object_pattern [
    (shorthand_property_identifier_pattern) @member
    (object_assignment_pattern left: (shorthand_property_identifier_pattern) @member)
    (pair_pattern key: (property_identifier) @member)])
  type: (_) @of)
(variable_declarator name: (identifier) @variable type: (_) @type)
(public_field_definition name: (_) @variable)
(public_field_definition name: (_) @variable value: (_) @value)
(public_field_definition name: (_) @variable type: (_) @type)
((call_signature) @field @value (#set! name "()"))
(property_signature name: (_) @variable type: (_)? @type)
(type_alias_declaration name: (_) @variable value: (_) @value)
(enum_body name: (_) @variable)
(enum_assignment name: (_) @variable)
(import_require_clause (identifier) @alias source: (string (string_fragment) @module @value))
