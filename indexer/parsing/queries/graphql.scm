(type_definition (_ (name) @name)) @type
(type_extension (_ (name) @name)) @extension
(directive_definition (name) @name) @function
(operation_definition (name) @name) @function
(fragment_definition (fragment_name) @name) @value
((_ (name) @_root (fields_definition (field_definition (name) @name) @function))
  (#match? @_root "(Query|Mutation|Subscription)"))
