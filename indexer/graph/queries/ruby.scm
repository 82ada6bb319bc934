[(identifier) (constant) (instance_variable)] @name
[(block) (do_block) (lambda)] @scope
(superclass (_) @base)
((call !receiver method: (identifier) @_name arguments: (argument_list (_) @base))
  (#any-of? @_name "include" "extend" "prepend"))
(call receiver: (_) @of method: (_) @member)
(scope_resolution scope: (_) @of name: (_) @key) @member
(call method: (_) @of) @call
((call receiver: (_) @of method: (identifier) @_name) @new (#eq? @_name "new"))
(self) @self
([(method_parameters (identifier) @variable) (block_parameters (identifier) @variable)])
([(optional_parameter name: (_) @variable) (keyword_parameter name: (_) @variable)])
(assignment left: [(identifier) (constant)] @variable right: (_) @value)
(assignment left: (instance_variable) @field right: (_) @value)
