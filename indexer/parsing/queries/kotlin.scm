(class_declaration (type_identifier) @name) @type
(object_declaration (type_identifier) @name) @type
(type_alias (type_identifier) @name) @type
(function_declaration (simple_identifier) @name) @function
(source_file (property_declaration (variable_declaration (simple_identifier) @name)) @value)
(source_file (property_declaration (variable_declaration (simple_identifier) @name)) @value . (getter) @end . (setter)? @end)
