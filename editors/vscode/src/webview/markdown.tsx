/** Renders text from models and files as elements. Nothing in it is ever parsed as HTML. */

import { common, createLowlight } from "lowlight";
import markdownIt, { type Token } from "markdown-it";
import { type ComponentChild, Fragment, h } from "preact";
import { action, Button } from "./controls";

const parser = markdownIt({ html: false });
const lowlight = createLowlight(common);
const CITATION = /(?<![\p{L}\w/.:@+-])([\p{L}\w./@+-]*(?:\.[a-z]\w*|file)):L?(\d+)(?:[-–]L?(\d+))?/giu;

export function Markdown({ text }: { text: string }) {
  return <div class="markdown">{renderTokens(parser.parse(text, {}).values())}</div>;
}

/** Render tokens up to the one that closes their parent. Nested calls share the iterator. */
function renderTokens(tokens: Iterator<Token>): ComponentChild[] {
  const children = [];
  for (let next = tokens.next(); !next.done && next.value.nesting >= 0; next = tokens.next()) {
    children.push(next.value.nesting ? renderParent(next.value, renderTokens(tokens)) : renderLeaf(next.value));
  }
  return children;
}

/** Only a link to a web page is a link. Any other shows just its label. */
function renderParent(token: Token, children: ComponentChild[]): ComponentChild {
  const href = String(token.attrGet("href"));
  if (/^https?:\/\//i.test(href)) return h("a", { href, title: href }, children);
  if (token.hidden || token.tag === "a") return h(Fragment, {}, children);
  return h(token.tag, token.tag === "ol" ? { start: token.attrGet("start") ?? 1 } : {}, children);
}

function renderLeaf({ type, tag, content, children, info }: Token): ComponentChild {
  if (children) return renderTokens(children.values()); // A paragraph's text, or an image's description.
  if (tag === "br" || tag === "hr") return h(tag, {});
  if (type === "code_inline") return <code>{withCitations(content)}</code>;
  if (tag !== "code") return withCitations(content);
  const language = info.trim().split(/\s/)[0] ?? "";
  const nodes = lowlight.registered(language) ? lowlight.highlight(language, content).children : undefined;
  return (
    <div class="code">
      <pre>{nodes?.map(renderHighlighted) ?? content}</pre>
      <Button icon="copy" title="Copy" onClick={() => navigator.clipboard.writeText(content.replace(/\n$/, ""))} />
    </div>
  );
}

function renderHighlighted(node: ReturnType<typeof lowlight.highlight>["children"][number]): ComponentChild {
  if (node.type !== "element") return node.type === "text" && node.value;
  return <span class={[node.properties.className].flat().join(" ")}>{node.children.map(renderHighlighted)}</span>;
}

/** Turn each `path:line` into a link to those lines. */
export function withCitations(text: string): ComponentChild[] {
  const parts: ComponentChild[] = [];
  let end = 0;
  for (const { 0: label, 1: path = "", 2: line, 3: endLine, index } of text.matchAll(CITATION)) {
    const open = action("open", { path, line: Number(line), endLine: Number(endLine ?? line) });
    parts.push(text.slice(end, index), <Button class="link" label={label} onClick={open} />);
    end = index + label.length;
  }
  return [...parts, text.slice(end)];
}

/** Render plain text, in which mc puts commands and names between backticks. */
export function withCode(text: string): ComponentChild[] {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code>{part}</code> : part));
}
