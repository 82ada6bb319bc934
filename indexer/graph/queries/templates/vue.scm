(interpolation (raw_text) @expression)
((directive_attribute [(attribute_value) @expression (quoted_attribute_value (attribute_value) @expression)]) @_all
  (#not-match? @_all "^(v-for|v-slot|#)"))
((directive_attribute (quoted_attribute_value (attribute_value) @parts)) @_all
  (#match? @_all "^v-for")
  (#set! parts "(?s)\\s*\\(?(?P<pattern>.*?)\\)?\\s+(?:in|of)\\s(?P<expression>.*)"))
((directive_attribute (quoted_attribute_value (attribute_value) @pattern)) @_all (#match? @_all "^(v-slot|#)"))
(dynamic_directive_inner_value) @expression
((attribute (attribute_name) @_name (quoted_attribute_value (attribute_value) @pattern)) (#eq? @_name "slot-scope"))
((attribute (attribute_name) @_name (quoted_attribute_value (attribute_value) @expression)) (#eq? @_name "ref"))
((style_element (raw_text) @parts) (#set! parts "v-bind\\(['\"]?(?P<expression>[^'\")]+)"))
((tag_name) @expression (#match? @expression "[.]"))
