(identifier) @name
(type_identifier) @type_name
(lifetime (_) @ignore)
[(block) (match_arm) (for_expression) (if_expression) (while_expression)] @scope
(closure_expression) @function
(enum_variant body: (_) @scope)
(_ return_type: (_) @return_type)
(impl_item trait: (_) @base)
(impl_item type: (_) @extends)
(trait_item bounds: (trait_bounds (_) @base))

; Expressions
(field_expression value: (_) @of field: (_) @key) @member
(scoped_identifier path: (_) @of name: (_) @key) @member
(call_expression function: (_) @of) @call
(macro_invocation macro: (_) @callee)
(struct_expression name: (_) @of) @instance
(struct_expression name: (_) @of body: (_ (field_initializer field: (_) @member)))
(type_cast_expression type: (_) @of) @instance
(index_expression . (_) @of) @element
(generic_function function: (_) @of) @any_of
(parenthesized_expression (_) @of) @any_of
(reference_expression value: (_) @of) @any_of
(unary_expression (_) @of) @any_of
(await_expression (_) @of) @any_of
(try_expression (_) @of) @any_of
((call_expression function: (field_expression value: (_) @of field: (_) @_name)) @any_of
  (#any-of? @_name "unwrap" "expect" "clone" "as_ref" "as_mut" "borrow" "borrow_mut" "lock" "iter" "iter_mut" "into_iter"))
((call_expression function: (_) @_name arguments: (arguments . (_) @of .)) @any_of
  (#any-of? @_name "Some" "Ok" "Box::new" "Arc::new" "Rc::new"))
(call_expression function: (field_expression) @callee)
[(string_literal) (integer_literal) (primitive_type)] @builtin
(self) @self
((type_identifier) @self (#eq? @self "Self"))
((identifier) @self (#eq? @self "Self"))

; The arguments of a macro are bare tokens.
(token_tree (_) @of . ["." "::"] . (identifier) @member)
(token_tree (identifier) @of . (token_tree . "(") @call)

; Types
(scoped_type_identifier path: (_) @of name: (_) @key) @member
(reference_type type: (_) @of) @any_of
(dynamic_type trait: (_) @of) @any_of
(abstract_type trait: (_) @of) @any_of
(bounded_type (_) @of) @any_of
(trait_bounds (_) @of) @any_of
(array_type element: (_) @item) @container
(generic_type type: (_) @of type_arguments: (type_arguments (_) @item .)) @container
(generic_type_with_turbofish type: (_) @of) @any_of
((generic_type type: (_) @_name type_arguments: (type_arguments . (_) @of)) @any_of
  (#match? @_name "(^|::)(Box|Arc|Rc|Option|Result|Pin|Mutex|RwLock|RefCell)$"))

; Declarations. A name with a capital in a pattern is a constant or a variant.
(type_parameter name: (_) @type_parameter bounds: (_)? @value)
((where_predicate left: (type_identifier) @type_parameter bounds: (_) @value) (#match? @type_parameter "^[A-Z]\\d?$"))
(associated_type name: (_) @variable)
(enum_variant name: (_) @variable)
(field_declaration name: (_) @variable type: (_) @type)
(const_item name: (_) @variable type: (_) @type)
(static_item name: (_) @variable type: (_) @type)
(type_item name: (_) @variable type: (_) @value)
(([(tuple_pattern (identifier) @variable) (tuple_struct_pattern type: (_) (identifier) @variable)
  (slice_pattern (identifier) @variable) (ref_pattern (identifier) @variable) (mut_pattern (identifier) @variable)
  (reference_pattern (identifier) @variable) (match_pattern . (identifier) @variable)
  (field_pattern pattern: (identifier) @variable) (closure_parameters (identifier) @variable)])
  (#match? @variable "^[a-z_]"))
(field_pattern name: (shorthand_field_identifier) @variable)
(parameter pattern: (identifier) @variable type: (_) @type)
(for_expression pattern: (identifier) @local value: (_) @items @statement)
(let_declaration pattern: (identifier) @local value: (_)? @value) @statement
(let_declaration pattern: (identifier) @local type: (_) @type) @statement
(([(let_declaration pattern: (tuple_struct_pattern type: (_) @_name (identifier) @local) value: (_) @value)
  (let_condition pattern: (tuple_struct_pattern type: (_) @_name (identifier) @local) value: (_) @value)] @statement)
  (#any-of? @_name "Some" "Ok"))

; Imports
(use_declaration) @import
[(crate) (super)] @module
([(scoped_identifier path: (self) @module) (scoped_use_list path: (self) @module) (scoped_type_identifier path: (self) @module)])
(mod_item name: (_) @module @alias @value !body)
(scoped_use_list
  path: (_) @of
  list: (use_list [
    (identifier) @member
    (_ path: (identifier) @member)
    (_ path: (scoped_identifier path: (identifier) @member))
    (_ path: (scoped_identifier path: (scoped_identifier path: (identifier) @member)))
    (use_wildcard (identifier) @member)
    (use_wildcard (scoped_identifier path: (identifier) @member))]))
(use_list (identifier) @alias @value)
([(use_declaration argument: (scoped_identifier name: (_) @alias) @value) (use_list (scoped_identifier name: (_) @alias) @value)])
(scoped_use_list path: (scoped_identifier name: (_) @alias) @value list: (use_list (self)))
(use_as_clause path: (_) @value alias: (_) @alias)
(use_wildcard (_) @wildcard)
([(shorthand_field_identifier) @shorthand (shorthand_field_initializer (identifier) @shorthand)] (#set! expand "{key}: {value}"))
