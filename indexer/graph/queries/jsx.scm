(jsx_opening_element name: (_) @callee)
(jsx_self_closing_element name: (_) @callee)
((jsx_opening_element name: (identifier) @ignore) (#match? @ignore "^[a-z]"))
((jsx_closing_element name: (identifier) @ignore) (#match? @ignore "^[a-z]"))
((jsx_self_closing_element name: (identifier) @ignore) (#match? @ignore "^[a-z]"))
([(jsx_opening_element name: (_) @of attribute: (jsx_attribute . (property_identifier) @member @keyword))
  (jsx_self_closing_element name: (_) @of attribute: (jsx_attribute . (property_identifier) @member @keyword))]
  (#match? @of "^[A-Z]"))
