(document (template_element) @template)
[(element) (template_element)] @scope
; `<user-card>` and `<UserCard>` are one component, but `<button>` is not `Button`.
((tag_name) @named (#set! case "pascal") (#not-match? @named
  "[.]|^(a|address|article|aside|audio|b|br|button|canvas|caption|circle|code|col|component|data|details|dialog|div|em|fieldset|figure|filter|footer|form|h[1-6]|header|hr|i|iframe|image|img|input|label|legend|li|line|link|main|map|mark|menu|meter|nav|ol|option|output|p|path|picture|pre|progress|script|search|section|select|slot|small|source|span|strong|style|summary|svg|switch|table|template|text|textarea|time|title|track|ul|video|view)$"))
[(start_tag (tag_name) @callee) (self_closing_tag (tag_name) @callee)]
; `v-focus` is `vFocus`, and `:user-id` without a value is `userId`.
((directive_name) @named (#set! case "camel"))
; The grammar joins such a directive to the next one.
([(directive_attribute ":" . (directive_value) @named @shorthand .) (directive_attribute ":" . (directive_value) @named @shorthand . ":")] @_all
  (#match? @_all "^(v-bind)?:") (#set! case "camel") (#set! expand "{key}=\"{value}\""))
((template_element (start_tag) @_tag (text) @unparsed) (#match? @_tag "lang="))
((directive_attribute (directive_name) @_name (quoted_attribute_value) @outer_scope) (#eq? @_name "v-for"))
(ERROR) @unparsed
