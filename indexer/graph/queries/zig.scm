(IDENTIFIER) @name
(FieldOrFnCall field_access: (_) @member)
(FieldOrFnCall function_call: (_) @member @callee)
(SuffixExpr variable_type_function: (_) @callee . (FnCallArguments))
(ParamDecl parameter: (_) @variable)
(Statement (VarDecl variable_type_function: (_) @variable))
