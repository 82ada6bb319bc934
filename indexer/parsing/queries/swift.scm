(class_declaration name: (type_identifier) @name) @type
(class_declaration name: (user_type) @name) @extension
(protocol_declaration name: (_) @name) @type
(typealias_declaration name: (type_identifier) @name) @type
(function_declaration name: (simple_identifier) @name) @function
(protocol_function_declaration name: (simple_identifier) @name) @function
(init_declaration "init" @name) @function
