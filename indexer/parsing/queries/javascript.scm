; inherits: ecmascript
(field_definition property: (_) @name value: (arrow_function)) @function
(field_definition property: (_) @name value: (call_expression arguments: (arguments . (arrow_function)))) @function
(field_definition decorator: (_) property: (_) @name) @value
