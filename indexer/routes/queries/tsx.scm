; inherits: ecmascript
; inherits: jsx
