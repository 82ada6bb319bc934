[(identifier) (identifier_dollar_escaped)] @name
(type_identifier) @type_name
[(block) (for_statement)] @scope
(function_expression) @function
[(superclass (type_identifier) @base) (mixins (type_identifier) @base) (interfaces (type_identifier) @base)]
(mixin_declaration (type_identifier) @base)
(getter_signature name: (_) @getter)
(setter_signature name: (_) @getter)
[(function_signature . (type_identifier) @return_type) (getter_signature . (type_identifier) @return_type)]
(import_or_export) @import

; Expressions. A chain such as `cart.items.add(1)` is a flat list, in which each link follows its operand.
(cascade_selector (identifier) @key) @member
((_) @of . (argument_part) @call)
(label (identifier) @member)
((_) @of . (selector [(unconditional_assignable_selector (identifier) @key) (conditional_assignable_selector (identifier) @key)]) @member)
((_) @of . [(unconditional_assignable_selector (identifier) @key) (conditional_assignable_selector (identifier) @key)] @member)
((_) @of . (selector (argument_part)) @call)
((_) @of . (selector "!") @any_of)
[(new_expression (type_identifier) @of) (const_object_expression (type_identifier) @of)] @new
[(new_expression (type_identifier) @of (identifier) @member @callee) (const_object_expression (type_identifier) @of (identifier) @member @callee)]
(constructor_param (this) @of (identifier) @member)
(parenthesized_expression (_) @of .) @any_of
(string_literal) @builtin
(this) @self
(super) @super
((type_identifier) @unknown (#any-of? @unknown "dynamic" "Object" "Future"))

; Declarations
(formal_parameter (identifier) @variable)
(formal_parameter (type_identifier) @type (identifier) @variable)
(for_loop_parts name: (_) @variable)
(catch_parameters (identifier) @variable)
(initialized_variable_definition name: (_) @variable)
(initialized_variable_definition name: (_) @variable [(selector) (identifier) (new_expression) (const_object_expression)] @value .)
(initialized_variable_definition (type_identifier) @type name: (_) @variable)
[(initialized_identifier . (identifier) @variable) (static_final_declaration . (identifier) @variable)]
[(initialized_identifier . (identifier) @variable [(selector) (identifier) (new_expression) (const_object_expression)] @value .) (static_final_declaration . (identifier) @variable [(selector) (identifier) (new_expression) (const_object_expression)] @value .)]
(declaration (type_identifier) @type (initialized_identifier_list (initialized_identifier . (identifier) @variable)))
(enum_constant name: (_) @variable)
