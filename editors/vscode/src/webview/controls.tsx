/** The webview's link to the extension, and the controls that use it. */

import type { ButtonHTMLAttributes, ComponentChildren } from "preact";
import type { Actions } from "../extension";
import type { PanelMessage } from "../panel";

type Host = { postMessage(message: unknown): void; getState(): string | undefined; setState(draft: string): void };
declare function acquireVsCodeApi(): Host;
export const host = acquireVsCodeApi();

/** Return an event handler that asks the extension for an action. */
export function action<Name extends keyof Actions>(name: Name, ...args: Parameters<Actions[Name]>) {
  return () => host.postMessage([name, ...args]);
}

export function onMessage(listener: (message: PanelMessage) => void): void {
  window.addEventListener("message", (event) => listener(event.data));
}

export function Icon({ name }: { name: string }) {
  return <i class={`codicon codicon-${name} ${name === "loading" ? "codicon-modifier-spin" : ""}`} aria-hidden />;
}

/** A button with a label, or with an icon that its `title` describes. */
export function Button({ icon, label, ...props }: ButtonHTMLAttributes & { icon?: string; label?: ComponentChildren }) {
  return (
    <button type="button" class={icon ? "icon" : "secondary"} aria-label={icon && props.title} {...props}>
      {icon ? <Icon name={icon} /> : label}
    </button>
  );
}
