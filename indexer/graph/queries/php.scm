(namespace_definition name: (_) @package)
[(anonymous_function) (arrow_function)] @function
(anonymous_class) @object
(_ return_type: (_) @return_type)
(return_statement (_) @return_value)
([(base_clause (_) @base) (class_interface_clause (_) @base) (use_declaration [(name) (qualified_name)] @base)])

; A variable keeps its `$`, so it never collides with the name of a function or a class.
(name) @name
(variable_name (name) @ignore) @name
(namespace_name (name) @ignore)
(argument name: (name) @ignore)

; Expressions
(qualified_name (name) @key) @member
(qualified_name prefix: (namespace_name) @module @of (name) @key) @member
(function_call_expression function: (_) @of) @call
([(member_access_expression object: (_) @of name: (name) @key)
  (nullsafe_member_access_expression object: (_) @of name: (name) @key)
  (class_constant_access_expression . (_) @of (name) @key .)] @member)
([(member_call_expression object: (_) @of name: (name) @member)
  (nullsafe_member_call_expression object: (_) @of name: (name) @member)
  (scoped_call_expression scope: (_) @of name: (name) @member)])
([(member_call_expression name: (name) @of) (nullsafe_member_call_expression name: (name) @of)
  (scoped_call_expression name: (name) @of)] @call)
(object_creation_expression [(name) (qualified_name)] @of) @new
(parenthesized_expression (_) @of) @any_of
(null) @null
((variable_name) @self (#eq? @self "$this"))
((name) @self (#any-of? @self "self" "static"))
(relative_scope) @self
((relative_scope) @super (#eq? @super "parent"))

; Types
([(named_type (_) @of) (optional_type (_) @of) (union_type (_) @of) (type_list (_) @of)] @any_of)

; Declarations
(simple_parameter type: (_)? @type name: (_) @variable)
(property_promotion_parameter type: (_)? @type name: (variable_name (name) @field))
(property_declaration type: (_)? @type (property_element name: (variable_name (name) @variable)))
(assignment_expression left: (variable_name) @variable right: (_) @value)
((assignment_expression left: (member_access_expression object: (_) @_this name: (name) @field) right: (_) @value)
  (#eq? @_this "$this"))
(catch_clause type: (_) @type name: (_) @variable)

; Imports
(namespace_use_declaration) @import
(namespace_use_clause (qualified_name (name) @alias) @value !alias)
(namespace_use_clause . (_) @value alias: (_) @alias)
(namespace_use_declaration (namespace_name) @module @of body: (_ (namespace_use_clause . (name) @member)))
(namespace_use_group (namespace_use_clause . (name) @alias @value !alias))
