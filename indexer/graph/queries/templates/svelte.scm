[(expression (raw_text_expr) @expression) (attribute_name (raw_text_expr) @expression)]
[(raw_text_each) (raw_text_await)] @expression
[(if_start_expr (raw_text_expr) @expression) (else_if_expr (raw_text_expr) @expression)]
[(key_start_expr (raw_text_expr) @expression) (html_expr (raw_text_expr) @expression)]
(render_expr (raw_text_expr) @expression)
[(await_start_expr (raw_text_expr) @pattern) (then_expr (raw_text_expr) @pattern) (catch_expr (raw_text_expr) @pattern)]
(snippet_start_expr (raw_text_expr) @pattern)
((each_start_expr (raw_text_expr) @parts) (#set! parts "(?s)^(?P<pattern>[^(]+)(?:\\((?P<expression>.*)\\))?"))
((const_expr (raw_text_expr) @parts) (#set! parts "(?s)^(?P<pattern>[^=]+)=(?P<expression>.*)"))
((attribute_value) @parts (#set! parts "\\{(?P<expression>(?:[^{}]|\\{[^{}]*\\})+)\\}"))
((attribute_name) @parts (#set! parts "^(?:use|transition|in|out|animate):(?P<expression>[\\w$.]+)"))
((attribute) @parts (#set! parts "^(?:bind|class|style):(?P<expression>[\\w$]+)$|^let:(?:\\w+=\\{)?(?P<pattern>.*[^}])"))
((tag_name) @expression (#match? @expression "[.]"))
(debug_expr (raw_text_expr) @expression)
