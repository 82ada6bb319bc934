; inherits: ecmascript
; inherits: jsx
(class_heritage (_) @base)
(formal_parameters (identifier) @variable)
(field_definition property: (_) @variable value: (_)? @value)
(assignment_expression left: (member_expression object: (this) property: (_) @field) right: (_) @value)
