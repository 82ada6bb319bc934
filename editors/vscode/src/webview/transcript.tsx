/** The conversation's entries, and the question that the turn is waiting on. */

import type * as acp from "@agentclientprotocol/sdk";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { EditState } from "../diffs";
import type { Entry, Question } from "../state";
import { action, Button, Icon } from "./controls";
import { Markdown, withCitations, withCode } from "./markdown";

const STATUS_ICONS: Record<string, string> = { in_progress: "loading", failed: "circle-slash" };
const KIND_ICONS: Record<string, string> = {
  search: "search",
  read: "file",
  edit: "edit",
  execute: "terminal",
  fetch: "globe",
  think: "checklist",
};

/** An entry is rendered again only if it has changed, which keeps streaming cheap in a long conversation. */
export function EntryView({ entry, root }: { entry: Entry; root?: string }) {
  return useMemo(() => {
    if (entry.type === "tool") return <ToolCall call={entry.call} root={root} />;
    if (entry.type === "user") return <div class="request">{withCitations(entry.text)}</div>;
    if (entry.type === "error" || entry.type === "notice") {
      return <Note icon={entry.type === "error" ? "error" : "info"} text={entry.text} />;
    }
    const markdown = <Markdown text={entry.text} />;
    return entry.type === "agent" ? (
      markdown
    ) : (
      <Collapsed icon="lightbulb" title="Thinking">
        {markdown}
      </Collapsed>
    );
  }, [entry, root]);
}

export function Note({ icon, text }: { icon: string; text: string }) {
  return (
    <div class="note">
      <Icon name={icon} /> <span>{withCode(text)}</span>
    </div>
  );
}

export function Collapsed(props: { icon: string; title: string; open?: boolean; children: ComponentChildren }) {
  return (
    <details open={props.open}>
      <summary title={props.title}>
        <Icon name={props.icon} /> <span class="truncated">{props.title}</span> <Icon name="chevron-right" />
      </summary>
      <div class="details">{props.children}</div>
    </details>
  );
}

function ToolCall({ call, root }: { call: acp.ToolCall; root?: string }) {
  const { title, kind = "other", status = "pending", content = [], locations = [] } = call;
  const icon = STATUS_ICONS[status] ?? KIND_ICONS[kind] ?? "tools";
  return (
    <Collapsed icon={icon} title={title} open={kind === "execute" && status === "in_progress"}>
      {locations.map(({ path, line, _meta }) => {
        const endLine = _meta?.endLine as number | undefined;
        const label = relative(root, path) + (line ? `:${line}` : "") + (endLine ? `-${endLine}` : "");
        return <Button class="link" label={label} onClick={action("open", { path, line, endLine })} />;
      })}
      {content.map((item) => renderContent(item, "applied", root))}
    </Collapsed>
  );
}

export function QuestionView({ question, root }: { question: Question; root?: string }) {
  return (
    <section class="card question">
      <strong>{question.title}</strong>
      {question.content.map((item) => renderContent(item, "proposed", root))}
      <div class="buttons">
        {question.options.map(({ optionId, name, kind }) => (
          <Button
            class={kind === "allow_once" ? "primary" : "secondary"}
            label={withCode(name)}
            // The second half of a double click must not answer the next question.
            onClick={({ detail }) => detail < 2 && action("answer", optionId)()}
          />
        ))}
      </div>
    </section>
  );
}

function renderContent(item: acp.ToolCallContent, state: EditState, root?: string) {
  if (item.type === "content" && item.content.type === "text") return <Markdown text={item.content.text} />;
  if (item.type !== "diff") return null;
  const label = `Diff of ${relative(root, item.path)}`;
  return <Button class="link" label={label} onClick={action("showDiff", { diff: item, state })} />;
}

function relative(root: string | undefined, path: string): string {
  return path.startsWith(`${root}/`) ? path.replace(`${root}/`, "") : path;
}
