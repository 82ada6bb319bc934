/** What the panel shows, and how session updates change it. */

import type * as acp from "@agentclientprotocol/sdk";

type TextType = "user" | "agent" | "thought" | "notice" | "error";
export type Entry = { type: TextType; text: string } | { type: "tool"; call: acp.ToolCall };
export type Location = { path: string; line?: number | null; endLine?: number };

/** A permission request, or a question from the model. Only the latter takes free text. */
export interface Question {
  title: string;
  content: acp.ToolCallContent[];
  options: acp.PermissionOption[];
  takesText?: boolean;
}

export interface State {
  status: "offline" | "loading" | "idle" | "working";
  problem?: "missing" | "noFolder" | "stopped";
  attachment?: { label: string; isSelection: boolean };
  root?: string;
  entries: Entry[];
  /** Lines that were sent during the turn, and that the model has not seen yet. */
  queued: string[];
  question?: Question;
  plan?: acp.PlanEntry[];
  commands?: acp.AvailableCommand[];
  options?: acp.SessionConfigOption[] | null;
  usage?: acp.UsageUpdate;
  undo?: { request: string; files: string[] };
}

export const initialState: State = { status: "loading", entries: [], queued: [] };

export function selectOption({ options }: State, id: "mode" | "model") {
  return options?.filter((option) => option.type === "select").find((option) => option.id === id);
}

/** Return the fields that an update changes. An entry is never mutated, so a changed one is a new object. */
export function applyUpdate({ entries, queued }: State, update: acp.SessionUpdate): Partial<State> | undefined {
  switch (update.sessionUpdate) {
    case "user_message_chunk":
      return { entries: appendText(entries, "user", update), queued: queued.slice(1) };
    case "agent_message_chunk":
      return { entries: appendText(entries, "agent", update) };
    case "agent_thought_chunk":
      return { entries: appendText(entries, "thought", update) };
    case "notice":
      return { entries: [...entries, { type: "notice", text: update.title }] };
    case "tool_call":
      return { entries: [...entries, { type: "tool", call: update }] };
    case "tool_call_update":
      return { entries: updateCall(entries, update) };
    case "plan":
      return { plan: update.entries };
    case "available_commands_update":
      return { commands: update.availableCommands };
    case "config_option_update":
      return { options: update.configOptions };
    case "usage_update":
      return { usage: update };
    case "session_info_update":
      return { undo: update._meta?.undo as State["undo"] };
  }
}

function appendText(entries: Entry[], type: TextType, { content }: acp.ContentChunk): Entry[] {
  const text = content.type === "text" ? content.text : "";
  const last = entries.at(-1);
  const isContinued = last?.type === type && type !== "user";
  return isContinued ? entries.with(-1, { type, text: last.text + text }) : [...entries, { type, text }];
}

function updateCall(entries: Entry[], { toolCallId, status, content }: acp.ToolCallUpdate): Entry[] {
  const index = entries.findLastIndex((entry) => entry.type === "tool" && entry.call.toolCallId === toolCallId);
  const entry = entries[index];
  if (entry?.type !== "tool") return entries;
  const call = { ...entry.call, status: status ?? entry.call.status, content: content ?? entry.call.content };
  return entries.with(index, { type: "tool", call });
}
