(module name: (_) @name) @module
(class name: (_) @name) @type
(method name: (_) @name) @function
(singleton_method name: (_) @name) @function
(assignment left: (constant) @name) @value
((call !receiver method: (identifier) @_macro arguments: (argument_list . (simple_symbol) @name)) @function
  (#any-of? @_macro "define_method" "scope" "alias_method"))
((call !receiver method: (identifier) @_macro arguments: (argument_list (simple_symbol) @name @value))
  (#any-of? @_macro "attr_reader" "attr_writer" "attr_accessor"))
