[(attribute_js_expr) (permissible_text)] @expression
((tag_name) @expression (#match? @expression "[.]"))
