[(element) (each_statement) (await_statement) (if_statement) (snippet_statement)] @scope
(each_start_expr (raw_text_each) @outer_scope)
((tag_name) @name (#match? @name "^[A-Z]\\w*$"))
[(start_tag (tag_name) @callee) (self_closing_tag (tag_name) @callee)]
(render_expr (snippet_name) @name @callee)
(snippet_start_expr (snippet_name) @variable @hoisted)
(attribute_name (raw_text_expr) @shorthand (#match? @shorthand "^[\\w$]+$"))
((attribute) @shorthand (#match? @shorthand "^(bind|class|style):[\\w$]+$") (#set! expand "{key}={{{value}}}"))
(ERROR) @unparsed
