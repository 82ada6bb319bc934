; Each is qualified as an expression refers to it: `aws_s3_bucket.logs`, `var.region` or `module.network`.
((block . (identifier) @_kind . (string_lit (template_literal) @scope) . (string_lit (template_literal) @name)) @value
  (#eq? @_kind "resource"))
((block . (identifier) @_kind . (string_lit (template_literal) @scope) . (string_lit (template_literal) @name)) @value
  (#eq? @_kind "data") (#set! scope "data"))
((block . (identifier) @scope . (string_lit (template_literal) @name)) @value (#match? @scope "^(module|output)$"))
((block . (identifier) @_kind . (string_lit (template_literal) @name)) @value
  (#eq? @_kind "variable") (#set! scope "var"))
((block . (identifier) @_kind (body (attribute . (identifier) @name) @value))
  (#eq? @_kind "locals") (#set! scope "local"))
