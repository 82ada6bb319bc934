; inherits: types
; inherits: jsx
