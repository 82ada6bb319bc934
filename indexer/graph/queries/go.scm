[(identifier) (package_identifier)] @name
(type_identifier) @type_name
(package_clause (_) @package @ignore)
[(block) (if_statement) (for_statement) (expression_switch_statement) (type_switch_statement)
  (expression_case) (type_case) (default_case) (communication_case)] @scope
[(func_literal) (function_type)] @function
(_ result: (_) @return_type)
(field_declaration !name type: (_) @base)
(type_spec type: [(slice_type) (map_type)] @base)
(interface_type (type_elem . (_) @base .))
(field_declaration type: (struct_type) @object)
(parameter_declaration type: (interface_type) @object)
(composite_literal type: [(struct_type) @object (slice_type (struct_type) @object) (map_type (struct_type) @object)])

; Expressions
(selector_expression operand: (_) @of field: (_) @key) @member
(call_expression function: (_) @of) @call
(composite_literal type: (_) @of) @instance
(type_assertion_expression type: (_) @of) @instance
(type_conversion_expression type: (_) @of) @call
((call_expression function: (identifier) @_name arguments: (argument_list . (_) @of)) @instance
  (#any-of? @_name "new" "make"))
(index_expression operand: (_) @of) @element
(slice_expression operand: (_) @of) @any_of
(parenthesized_expression (_) @of) @any_of
(unary_expression operator: ["&" "*"] operand: (_) @of) @any_of
[(interpreted_string_literal) (raw_string_literal) (int_literal)] @builtin
(nil) @null
; A key is a field of the literal's type, except in a map or an array.
(composite_literal
  type: [(type_identifier) (qualified_type) (generic_type) (struct_type)] @of
  body: (literal_value (keyed_element key: (literal_element (identifier) @member))))
(literal_element (literal_value (keyed_element key: (literal_element (identifier) @member))))
(composite_literal
  type: [(slice_type element: (_) @of) (map_type value: (_) @of)]
  body: (literal_value [
    (literal_element (literal_value (keyed_element key: (literal_element (identifier) @member))))
    (keyed_element value: (literal_element (literal_value (keyed_element key: (literal_element (identifier) @member)))))]))

; Types
(qualified_type package: (_) @of name: (_) @key) @member
(pointer_type (_) @of) @any_of
(generic_type type: (_) @of) @any_of
(type_constraint . (_) @of) @any_of
(slice_type element: (_) @item) @container
(array_type element: (_) @item) @container
(map_type value: (_) @item) @container
(channel_type value: (_) @item) @container
(_ result: (parameter_list . (parameter_declaration type: (_) @of)) @any_of)
((type_identifier) @builtin (#any-of? @builtin "string" "error" "bool" "int" "int64" "byte" "rune" "float64"))

; Declarations
(type_parameter_declaration name: (_) @type_parameter type: (_) @value)
(parameter_declaration name: (_) @variable type: (_) @type)
(variadic_parameter_declaration name: (_) @variable type: (_) @item) @container @value
(field_declaration name: (_) @variable type: (_) @type)
(type_alias name: (_) @variable type: (_) @value)
(const_spec name: (identifier) @variable)
(var_spec name: (identifier) @variable)
(var_spec . name: (_) @variable value: (expression_list . (_) @value))
(var_spec name: (identifier) @variable type: (_) @type)
(short_var_declaration left: (expression_list (identifier) @local)) @statement
(short_var_declaration left: (expression_list . (identifier) @local) right: (expression_list . (_) @value)) @statement
(short_var_declaration
  left: (expression_list . (_) . (identifier) @local)
  right: (expression_list . (_) . (_) @value)) @statement
(range_clause left: (expression_list (identifier) @local)) @statement
(range_clause left: (expression_list (_) (identifier) @local) right: (_) @items) @statement
(receive_statement left: (expression_list (identifier) @variable))
(type_switch_statement alias: (expression_list (identifier) @local) value: (_) @statement)

; Imports
(import_declaration) @import
((import_spec !name path: (interpreted_string_literal (interpreted_string_literal_content) @value) @alias)
  (#set! extract "(\\w+)(?:[./]v\\d+)?\"$"))
(import_spec path: (interpreted_string_literal (interpreted_string_literal_content) @module))
(import_spec name: (package_identifier) @alias path: (_ (interpreted_string_literal_content) @value))
(import_spec name: (dot) path: (_ (interpreted_string_literal_content) @wildcard))
