; inherits: c
(class_interface "@interface" . (identifier) @name ":") @type
(class_interface "@interface" . (identifier) @name "(") @extension
(class_implementation "@implementation" . (identifier) @name) @extension
(protocol_declaration "@protocol" . (identifier) @name) @type
; A method is named by the first part of its selector.
(method_declaration (method_type) . (identifier) @name) @function
(method_definition (method_type) . (identifier) @name) @function
