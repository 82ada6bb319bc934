(model_block . (identifier) @name) @type
(enum_block . (identifier) @name) @type
