((script_element (start_tag) @_tag (raw_text) @tsx)
  (#match? @_tag "lang=.?[jt]sx"))
((script_element (start_tag) @_tag (raw_text) @typescript)
  (#not-match? @_tag "lang=.?[jt]sx|json|template"))
