/** The input box, with the attachment above it, and the mode, the model and the cost below it. */

import type { SessionConfigSelectOption, UsageUpdate } from "@agentclientprotocol/sdk";
import { useEffect, useRef, useState } from "preact/hooks";
import { type State, selectOption } from "../state";
import { action, Button, host, Icon, onMessage } from "./controls";

const MAX_COMMANDS = 10;

export function Composer({ state }: { state: State }) {
  const { status, question, attachment, usage } = state;
  const [draft, setDraft] = useState(host.getState() ?? ""); // VS Code keeps it across a reload.
  const input = useRef<HTMLTextAreaElement>(null);
  const isWorking = status === "working";
  const canSend = draft.trim() !== "" && (status === "idle" || isWorking);
  const commands = state.commands?.filter(({ name }) => draft && `/${name}`.startsWith(draft)).slice(0, MAX_COMMANDS);
  const mode = selectOption(state, "mode");
  const model = selectOption(state, "model")?.currentValue;
  const hint = question?.takesText ? "Type an answer" : isWorking ? "Steer the turn" : "Ask, or describe a change";

  const edit = (text: string) => {
    setDraft(text);
    host.setState(text);
    input.current?.focus();
  };
  const submit = () => {
    if (!canSend) return;
    action(question?.takesText ? "answer" : "send", draft.trim())();
    edit("");
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing || event.shiftKey || event.repeat) return;
    const allow = question?.options.find(({ kind }) => kind === "allow_once");
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && allow) action("answer", allow.optionId)();
    else if (event.key === "Enter") submit();
    else if (event.key === "Escape" && isWorking) action("stop")();
    else if (event.key === "Tab" && commands?.[0]) edit(`/${commands[0].name} `);
    else return;
    event.preventDefault();
  };
  useEffect(() => {
    onMessage((message) => message.type === "focus" && edit(`${message.text}\n${host.getState() ?? ""}`.trim()));
    window.addEventListener("focus", () => document.activeElement === document.body && input.current?.focus());
    if (document.hasFocus()) input.current?.focus();
  }, []);

  return (
    <div class="composer">
      {commands?.map(({ name, description }) => (
        <button type="button" class="command truncated" onClick={() => edit(`/${name} `)}>
          /{name} <span>{description}</span>
        </button>
      ))}
      {attachment && !isWorking && <Chip {...attachment} />}
      <textarea
        ref={input}
        aria-label="Message to mc"
        placeholder={hint}
        value={draft}
        onInput={(event) => edit(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <div class="toolbar">
        <select
          aria-label="Mode"
          hidden={!mode}
          value={mode?.currentValue}
          onChange={(event) => action("setMode", event.currentTarget.value)()}
        >
          {(mode?.options as SessionConfigSelectOption[] | undefined)?.map(({ value, name, description }) => (
            <option value={value} label={name} title={description ?? ""} />
          ))}
        </select>
        {model && (
          <Button
            class="truncated"
            label={model}
            title="Choose a model"
            disabled={isWorking}
            onClick={action("chooseModel")}
          />
        )}
        <span class="usage" title="The cost so far, and how full the context is">
          {usage && formatUsage(usage)}
        </span>
        {isWorking && <Button icon="debug-stop" title="Stop (Esc)" onClick={action("stop")} />}
        {(canSend || !isWorking) && <Button icon="send" title="Send (Enter)" disabled={!canSend} onClick={submit} />}
      </div>
    </div>
  );
}

function Chip({ label, isSelection }: { label: string; isSelection: boolean }) {
  return (
    <div class={isSelection ? "chip" : "chip hint"} title={isSelection ? "Sent with the request" : "Guides the search"}>
      <Icon name={isSelection ? "list-selection" : "file"} /> <span class="truncated">{label.split("/").at(-1)}</span>
      <Button icon="close" title={`Remove ${label}`} onClick={action("removeAttachment")} />
    </div>
  );
}

function formatUsage({ used, size, cost }: UsageUpdate): string {
  const price = cost ? `$${cost.amount.toFixed(cost.amount < 1 ? 3 : 2)} · ` : "";
  return `${price}${Math.ceil((100 * used) / size)}%`;
}
