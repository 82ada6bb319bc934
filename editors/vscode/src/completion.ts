/** Runs `mc lsp`, whose suggestions appear inline once `completion_model` is set. */

import type { LogOutputChannel } from "vscode";
import { CloseAction, ErrorAction, LanguageClient, type LanguageClientOptions } from "vscode-languageclient/node";
import type { Program } from "./program";

/** Logs its errors without a notification, since the extension reports a dead mc once. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export function startCompletion(program: Program, log: LogOutputChannel, onExit: () => void): LanguageClient {
  const options: LanguageClientOptions = {
    documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
    initializationOptions: { completion: "optional" },
    outputChannel: log,
    // Each language's own extension navigates better.
    middleware: { provideDefinition: () => [], provideReferences: () => [], provideWorkspaceSymbols: () => [] },
    initializationFailedHandler: () => false,
    errorHandler: {
      error: () => ({ action: ErrorAction.Continue }),
      closed: () => {
        onExit();
        return { action: CloseAction.DoNotRestart, handled: true };
      },
    },
  };
  const client = new QuietClient("mc", { ...program, args: ["lsp"] }, options);
  client.start().catch(onExit);
  return client;
}
