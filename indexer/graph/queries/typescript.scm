; inherits: types
(type_assertion (type_arguments (_) @type) (object) @implements)
(type_assertion (type_arguments (_) @of)) @instance
