; A macro in item position, such as `cfg_if!` or `lazy_static!`, usually wraps items.
(source_file (macro_invocation (token_tree) @rust))
(source_file (expression_statement (macro_invocation (token_tree) @rust)))
(declaration_list (macro_invocation (token_tree) @rust))
