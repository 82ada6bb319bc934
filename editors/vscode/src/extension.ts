/** The entry point: starts and restarts mc's two servers, and registers the panel and the commands. */

import type { Diff, PermissionOptionKind } from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { Chat } from "./chat";
import { startCompletion } from "./completion";
import { closeDiffs, type EditState, registerDiffs, showDiffs } from "./diffs";
import { openLocation, workspaceFolder } from "./editor";
import { Panel } from "./panel";
import { pickConversation, pickModel } from "./pickers";
import { findProgram, KEYS, type Program, storeKey } from "./program";
import type { Location } from "./state";

export type Actions = Extension["actions"];

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  await new Extension(context).start();
}

class Extension {
  /** What the panel can ask for. Those that package.json lists are also commands. */
  readonly actions = {
    ready: () => this.connect(),
    ask: () => this.panel.focus(),
    send: (text: string) => this.chat.send(text),
    stop: () => this.chat.stop(),
    answer: (answer: string) => this.chat.answer(answer),
    accept: () => this.answerEdit("allow_once"),
    reject: () => this.answerEdit("reject_once"),
    setMode: (mode: string) => this.chat.setOption("mode", mode),
    removeAttachment: () => this.chat.removed.add(this.chat.attachment?.label),
    open: (location: Location) => openLocation(this.chat.state.root ?? "", location),
    showDiff: (edit: { diff: Diff; state: EditState }) => showDiffs([edit.diff], edit.state),
    new: () => this.inPanel(() => this.chat.open()),
    resume: () => this.inPanel(() => this.resume()),
    chooseModel: () => this.inPanel(() => this.chooseModel()),
    forgetKeys: () => this.context.secrets.delete(KEYS).then(() => this.restart()),
    restart: () => this.restart(),
    showLog: () => this.log.show(),
    showSettings: () => vscode.commands.executeCommand("workbench.action.openSettings", "mc.path"),
  };
  private readonly log = vscode.window.createOutputChannel("mc", { log: true });
  private readonly chat: Chat;
  private readonly panel: Panel;
  private program?: Program;
  private completion?: ReturnType<typeof startCompletion>;
  private connecting?: Promise<void>;

  constructor(private readonly context: vscode.ExtensionContext) {
    const run = (name: string, argument?: unknown) =>
      this.chat.attempt(() => this.actions[name as keyof Actions](argument as never));
    this.chat = new Chat(context.workspaceState);
    this.panel = new Panel(vscode.Uri.joinPath(context.extensionUri, "dist"), this.chat, run);
    const commands: { command: string }[] = context.extension.packageJSON.contributes.commands;
    context.subscriptions.push(
      ...commands.map(({ command }) => vscode.commands.registerCommand(command, () => run(command.replace("mc.", "")))),
      vscode.window.registerWebviewViewProvider("mc.chat", this.panel, {
        webviewOptions: { retainContextWhenHidden: true },
      }),
      vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("mc") && this.restart()),
      vscode.window.onDidChangeActiveTextEditor(() => this.chat.update()),
      vscode.window.onDidChangeTextEditorSelection(({ kind }) => {
        if (kind && kind !== vscode.TextEditorSelectionChangeKind.Command) this.chat.removed.clear(); // The user's own.
        this.chat.update();
      }),
      registerDiffs(),
      { dispose: () => this.stop() },
    );
    void Promise.all([closeDiffs("proposed"), closeDiffs("applied")]); // A reload restores them without their text.
  }

  async start(): Promise<void> {
    const folder = workspaceFolder();
    this.program = folder ? await findProgram(folder, this.context.secrets) : undefined;
    if (!this.program) return this.chat.update({ status: "offline", problem: folder ? "missing" : "noFolder" });
    this.chat.update({ problem: undefined });
    const client = startCompletion(this.program, this.log, () => this.completion === client && this.reportExit());
    this.completion = client;
    if (this.panel.view) await this.connect();
  }

  private stop(): void {
    this.chat.disconnect();
    this.completion?.dispose().catch(() => {}); // It rejects if the server is not running.
    this.program = this.completion = this.connecting = undefined;
  }

  private restart(): Promise<void> {
    this.stop();
    return this.start();
  }

  /** Start `mc acp`, which is not needed until the panel opens. */
  private async connect(): Promise<void> {
    this.connecting ??= this.program && this.chat.connect(this.program, this.log, () => this.reportExit());
    await this.connecting;
  }

  /** Report a dead server once, even if both have died. */
  private async reportExit(): Promise<void> {
    if (this.chat.state.problem) return;
    this.chat.update({ problem: "stopped" });
    if (this.panel.view?.visible) return;
    if (await vscode.window.showErrorMessage("mc stopped unexpectedly.", "Restart")) await this.restart();
  }

  /** The input box gets the focus last, since it would take it from a quick pick. */
  private async inPanel(action: () => Promise<void>): Promise<void> {
    if (!this.panel.view?.visible) await vscode.commands.executeCommand("mc.chat.focus");
    await this.connect();
    await action();
    await this.panel.focus();
  }

  private async resume(): Promise<void> {
    const sessionId = await pickConversation(this.chat.agent, this.chat.cwd);
    if (sessionId) await this.chat.open(sessionId);
  }

  private async chooseModel(): Promise<void> {
    const choice = await pickModel(this.chat.agent, this.chat.cwd);
    if (choice?.key) await storeKey(this.context.secrets, choice.keyVariable, choice.key).then(() => this.restart());
    if (choice) await this.chat.setOption("model", choice.name);
  }

  private answerEdit(kind: PermissionOptionKind): void {
    const { question } = this.chat.state;
    if (question?.content[0]?.type !== "diff") return;
    this.chat.answer(question.options.find((option) => option.kind === kind)?.optionId);
  }
}
