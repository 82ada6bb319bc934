/** Shows edits in VS Code's diff view. Both sides are read-only documents that live in memory. */

import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import type { Diff } from "@agentclientprotocol/sdk";
import * as vscode from "vscode";

/** The diff of a proposed edit has buttons to accept and reject it. */
export type EditState = "proposed" | "applied";
const texts = new Map<string, string>();

export function registerDiffs(): vscode.Disposable {
  const provider = { provideTextDocumentContent: (uri: vscode.Uri) => texts.get(uri.query) ?? "" };
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider("mc-proposed", provider),
    vscode.workspace.registerTextDocumentContentProvider("mc-applied", provider),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => texts.delete(uri.query)),
  );
}

export async function showDiff({ path, oldText, newText }: Diff, state: EditState): Promise<void> {
  const sides = [oldText ?? "", newText].map((text) => {
    const query = randomUUID();
    texts.set(query, text);
    return vscode.Uri.from({ scheme: `mc-${state}`, path, query });
  });
  const options = { preserveFocus: true, preview: false };
  await vscode.commands.executeCommand("vscode.diff", ...sides, `${basename(path)} (${state} by mc)`, options);
}

export async function closeDiffs(state: EditState): Promise<void> {
  const tabs = vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .filter(({ input }) => input instanceof vscode.TabInputTextDiff && input.modified.scheme === `mc-${state}`);
  await vscode.window.tabGroups.close(tabs, true);
}
