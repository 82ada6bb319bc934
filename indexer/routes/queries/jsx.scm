; React Router.
(jsx_self_closing_element name: (_) @_f (#match? @_f "Route$") (#set! method "GET")) @route
(jsx_self_closing_element (jsx_attribute (property_identifier) @key (_) @value)) @detail
(jsx_element open_tag: (jsx_opening_element name: (_) @_f) (#match? @_f "Route$") (#set! method "GET")) @route @mount
(jsx_element open_tag: (jsx_opening_element (jsx_attribute (property_identifier) @key (_) @value))) @detail
