/** The open conversation. mc saves its messages, and this class keeps the state that the panel shows. */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { initializeRequest, type Listener, startAgent } from "./agent";
import { closeDiffs, showDiffs } from "./diffs";
import { type Attachment, attachments } from "./editor";
import type { Program } from "./program";
import { applyUpdate, type Entry, initialState, type Question, type State } from "./state";

/** What a reload must restore, and mc does not save. */
type Saved = { sessionId?: string; mode?: string; usage?: acp.UsageUpdate };

export class Chat implements Listener {
  state = initialState;
  cwd = "";
  readonly changed = new vscode.EventEmitter<void>();
  /** Fires with text that the model never got, which goes back into the input box. */
  readonly unsent = new vscode.EventEmitter<string>();
  /** The labels of the attachments that the user has removed or already sent. */
  readonly removed = new Set<string | undefined>();
  private connection?: acp.ClientConnection;
  private sessionId = "";
  private earlierCost = 0;
  private resolveQuestion?: (answer?: string) => void;

  constructor(private readonly storage: vscode.Memento) {}

  get agent(): acp.ClientContext {
    if (!this.connection) throw new Error("mc is not running.");
    return this.connection.agent;
  }

  get attachment(): Attachment | undefined {
    return attachments().find(({ label }) => !this.removed.has(label));
  }

  update(changes?: Partial<State>): void {
    this.state = { ...this.state, ...changes };
    this.changed.fire();
  }

  /** Run an action, and show its error in the conversation. A lost connection is reported elsewhere. */
  async attempt(action: () => unknown): Promise<void> {
    const connection = this.connection;
    try {
      await action();
    } catch (error) {
      if (!connection?.signal.aborted) this.add({ type: "error", text: (error as Error).message });
    }
    this.update();
  }

  /** Start the agent, and reopen the last conversation. */
  async connect(program: Program, log: vscode.OutputChannel, onExit: () => void): Promise<void> {
    const connection = startAgent(program, this, log);
    this.connection = connection;
    this.cwd = program.options.cwd;
    this.update({ status: "loading" });
    void connection.closed.then(() => {
      if (this.connection !== connection) return;
      this.disconnect();
      onExit();
    });
    await this.attempt(async () => {
      await this.agent.request("initialize", initializeRequest);
      const { sessions } = await this.agent.request("session/list", { cwd: this.cwd });
      // An empty conversation is not saved, and any other may have been deleted.
      await this.open(sessions.find(({ sessionId }) => sessionId === this.saved.sessionId)?.sessionId);
    });
    if (this.connection === connection && this.state.status === "loading") this.update({ status: "offline" });
  }

  disconnect(): void {
    this.connection?.close();
    this.connection = undefined;
    this.sessionId = "";
    this.endTurn("offline");
  }

  /** Open a saved conversation, or else a new one, in the mode that the user chose last. */
  async open(savedId?: string): Promise<void> {
    const { agent, saved, sessionId: previousId } = this;
    const usage = savedId && savedId === saved.sessionId ? saved.usage : undefined;
    this.earlierCost = usage?.cost?.amount ?? 0;
    this.sessionId = "";
    this.endTurn("loading");
    this.state = { ...initialState, problem: this.state.problem, usage };
    if (previousId) await agent.request("session/close", { sessionId: previousId });
    this.sessionId = savedId ?? ""; // Its messages arrive before the response.
    const request = { cwd: this.cwd, mcpServers: [], sessionId: savedId };
    const session = await agent
      .request<acp.NewSessionResponse>(savedId ? "session/load" : "session/new", request)
      .finally(() => this.update({ status: "offline" }));
    this.sessionId ||= session.sessionId;
    this.save({ sessionId: this.sessionId, usage });
    this.update({ status: "idle", options: session.configOptions, root: String(session._meta?.root) });
    if (saved.mode) await this.setOption("mode", saved.mode);
  }

  async setOption(configId: "mode" | "model", value: string): Promise<void> {
    const request = { sessionId: this.sessionId, configId, value, _meta: { save: configId === "model" } };
    const response = await this.agent.request<acp.SetSessionConfigOptionResponse>("session/set_config_option", request);
    if (configId === "mode") this.save({ mode: value });
    this.update({ options: response.configOptions });
  }

  /** Start a turn, or steer the one that is running. */
  async send(text: string): Promise<void> {
    const { agent, sessionId } = this;
    if (this.state.status === "working") {
      this.update({ queued: [...this.state.queued, text] });
      return agent.request("_mc/steer", { sessionId, text });
    }
    const attachment = text.startsWith("/") ? undefined : this.attachment;
    const prompt: acp.ContentBlock[] = [{ type: "text", text }, ...(attachment ? [attachment.block] : [])];
    if (attachment?.isSelection) this.removed.add(attachment.label);
    this.add({ type: "user", text: attachment?.isSelection ? `${text} ${attachment.label}` : text });
    this.update({ status: "working" });
    await this.attempt(() => agent.request("session/prompt", { sessionId, prompt }));
    if (this.sessionId === sessionId) this.endTurn("idle");
  }

  async stop(): Promise<void> {
    await this.agent.notify("session/cancel", { sessionId: this.sessionId });
    this.answer();
  }

  onUpdate({ sessionId, update }: acp.SessionNotification): void {
    // A new session's commands may overtake the response that names it.
    if (sessionId !== this.sessionId && update.sessionUpdate !== "available_commands_update") return;
    if (update.sessionUpdate === "usage_update") {
      if (update.cost) update.cost.amount += this.earlierCost; // mc counts from when it opened the conversation.
      this.save({ usage: update });
    }
    this.update(applyUpdate(this.state, update));
  }

  async ask(question: Question): Promise<string | undefined> {
    const answer = new Promise<string | undefined>((resolve) => {
      this.resolveQuestion = resolve;
    });
    this.update({ question });
    const diffs = question.content.filter((item) => item.type === "diff");
    if (diffs.length) await this.attempt(() => showDiffs(diffs, "proposed"));
    return answer.finally(() => this.attempt(() => closeDiffs("proposed")));
  }

  answer(answer?: string): void {
    this.resolveQuestion?.(answer);
    this.update({ question: undefined });
  }

  private endTurn(status: State["status"]): void {
    if (this.state.queued.length) this.unsent.fire(this.state.queued.join("\n"));
    this.answer();
    this.update({ status, queued: [] });
  }

  private add(entry: Entry): void {
    this.update({ entries: [...this.state.entries, entry] });
  }

  private get saved(): Saved {
    return this.storage.get("chat", {});
  }

  private save(changes: Saved): void {
    void this.storage.update("chat", { ...this.saved, ...changes });
  }
}
