; Spring, JAX-RS and Micronaut.
(variable_declarator name: (_) @variable value: (_) @body)

(method_declaration (modifiers (_ name: (identifier) @method))
  (#match? @method "^((Get|Post|Put|Patch|Delete|Request)Mapping|GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|Get|Post|Put|Patch|Delete)$")) @route
([(class_declaration (modifiers (_ name: (identifier) @_f))) (interface_declaration (modifiers (_ name: (identifier) @_f)))] @mount
  (#any-of? @_f "RequestMapping" "Path" "Controller" "RestController"))
(_ (modifiers (annotation name: (_) @_f arguments: (_ [
    (string_literal) @path (binary_expression) @path (identifier) @path (field_access) @path (element_value_array_initializer) @path
    (element_value_pair key: (_) @key value: (_) @value)])))
  (#match? @_f "Mapping$|^(Path|Get|Post|Put|Patch|Delete)$")) @detail
(_ (modifiers (annotation name: (_) @_f arguments: (_ (string_literal) @path))) (#eq? @_f "Controller") (#match? @path "^./")) @detail
