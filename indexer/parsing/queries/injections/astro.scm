; inherits: html
(frontmatter_js_block) @typescript
