(identifier) @name
(type_identifier) @type_name
(package_declaration [(identifier) (scoped_identifier)] @package)
(element_value_pair key: (_) @ignore)
[(block) (for_statement) (enhanced_for_statement) (catch_clause) (try_with_resources_statement)] @scope
(lambda_expression) @function
(object_creation_expression type: (_) @base (class_body)) @object
(method_declaration type: (_) @return_type)
(superclass (_) @base)
([(super_interfaces (type_list (_) @base)) (extends_interfaces (type_list (_) @base))])
(method_invocation name: (_) @arity arguments: (_) @list)
((method_declaration name: (_) @arity parameters: (_) @list) (#not-match? @list "[.]{3}|\\bthis\\b"))

; Expressions
(field_access object: (_) @of field: (_) @key) @member
(scoped_identifier scope: (_) @of name: (_) @key) @member
(method_invocation object: (_) @of name: (_) @member)
(method_invocation name: (_) @of) @call
(method_reference . (_) @of (identifier) @member @callee .)
(object_creation_expression type: (_) @of) @new
(cast_expression type: (_) @of) @instance
(array_access array: (_) @of) @element
(parenthesized_expression (_) @of) @any_of
(string_literal) @builtin
(null_literal) @null
(this) @self
(super) @super

; Types
(scoped_type_identifier . (_) @of (type_identifier) @key .) @member
(generic_type . (_) @of) @any_of
(generic_type . (_) @of (type_arguments (_) @item .)) @container
(array_type element: (_) @item) @container
(type_bound (_) @of) @any_of
(catch_type (_) @of) @any_of

; Declarations
(type_parameter (type_identifier) @type_parameter (type_bound)? @value)
(enum_constant name: (_) @variable)
(variable_declarator name: (_) @variable)
(_ type: (_) @type declarator: (variable_declarator name: (_) @variable))
((local_variable_declaration type: (_) @_type declarator: (variable_declarator name: (_) @variable value: (_) @value))
  (#eq? @_type "var"))
(formal_parameter type: (_) @type name: (_) @variable)
(catch_formal_parameter (catch_type) @type name: (_) @variable)
(resource type: (_) @type name: (_) @variable)
(instanceof_expression right: (_) @type name: (_) @variable)
(enhanced_for_statement type: (_) @type name: (_) @variable)
((enhanced_for_statement type: (_) @_type name: (_) @variable value: (_) @items) (#eq? @_type "var"))
(lambda_expression parameters: (identifier) @variable)
(inferred_parameters (identifier) @variable)

; Imports. A path starts from a package that no scope declares.
(import_declaration) @import
(import_declaration (scoped_identifier name: (_) @alias) @value .)
(import_declaration (_) @wildcard (asterisk))
