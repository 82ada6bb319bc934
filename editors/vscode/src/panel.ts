/** Hosts the sidebar's webview: sends it the state, and passes on the actions that it asks for. */

import * as vscode from "vscode";
import type { Chat } from "./chat";
import type { Entry, State } from "./state";

const RENDER_DELAY_MS = 30;

export type PanelMessage =
  | { type: "state"; state: State; unchanged: number } // The first `unchanged` entries are left out.
  | { type: "focus"; text: string }; // Focus the input box, and put the text before its draft.

export class Panel implements vscode.WebviewViewProvider {
  view?: vscode.WebviewView;
  private sentEntries: Entry[] = [];
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly assets: vscode.Uri,
    private readonly chat: Chat,
    private readonly onAction: (name: string, argument: unknown) => void,
  ) {
    chat.changed.event(() => {
      this.timer ??= setTimeout(() => this.render(), RENDER_DELAY_MS);
    });
    chat.unsent.event((text) => this.post({ type: "focus", text }));
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const { webview } = view;
    const assets = webview.asWebviewUri(this.assets);
    // Only the extension's own script, style and font may load, and no image at all.
    const sources = ["script", "style", "font"].map((kind) => `${kind}-src ${webview.cspSource}`).join("; ");
    webview.options = { enableScripts: true, localResourceRoots: [this.assets] };
    webview.html = `<!DOCTYPE html>
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; ${sources}">
      <link rel="stylesheet" href="${assets}/webview.css">
      <script defer charset="utf-8" src="${assets}/webview.js"></script>`;
    webview.onDidReceiveMessage(([name, argument]) => {
      if (name === "ready") this.sentEntries = [];
      this.onAction(name, argument);
    });
    this.view = view;
    view.onDidDispose(() => delete this.view);
  }

  async focus(): Promise<void> {
    await vscode.commands.executeCommand("mc.chat.focus");
    this.post({ type: "focus", text: "" });
  }

  private render(): void {
    this.timer = undefined;
    const { state, attachment } = this.chat;
    const firstChanged = state.entries.findIndex((entry, index) => entry !== this.sentEntries[index]);
    const unchanged = firstChanged < 0 ? state.entries.length : firstChanged;
    this.post({ type: "state", unchanged, state: { ...state, attachment, entries: state.entries.slice(unchanged) } });
    this.sentEntries = state.entries;
    if (this.view) this.view.badge = { value: state.question ? 1 : 0, tooltip: state.question?.title ?? "" };
  }

  private post(message: PanelMessage): void {
    void this.view?.webview.postMessage(message);
  }
}
