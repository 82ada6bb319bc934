; inherits: types
; inherits: jsx
((formal_parameters . (required_parameter type: (_) @type) @variable) (#set! name "(props)"))
