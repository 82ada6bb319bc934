((tag_name) @name (#match? @name "^[A-Z]\\w*$"))
[(start_tag (tag_name) @callee) (self_closing_tag (tag_name) @callee)]
(attribute_backtick_string) @unparsed
(ERROR) @unparsed
