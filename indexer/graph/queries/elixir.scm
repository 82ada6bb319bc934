[(identifier) (alias)] @name
(dot left: (_) @of right: (identifier) @key) @member
(call target: [(identifier) (dot)] @callee)
((call target: (identifier) @_keyword (arguments . (call (arguments (identifier) @variable))))
  (#any-of? @_keyword "def" "defp"))
((call target: (identifier) @_keyword) @import (#any-of? @_keyword "alias" "import" "require" "use"))
; A module is defined under the last part of its name.
((alias) @member (#match? @member "\\.") (#set! extract "(\\w+)$"))
