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

/** Open one tab, even for a change to several files. */
export function showDiffs(diffs: Diff[], state: EditState): Thenable<unknown> {
  const toDocument = (path: string, text: string) => {
    const query = randomUUID();
    texts.set(query, text);
    return vscode.Uri.from({ scheme: `mc-${state}`, path, query });
  };
  const files = diffs.map(({ path, oldText, newText }) => ({
    uri: vscode.Uri.file(path),
    sides: [toDocument(path, oldText ?? ""), toDocument(path, newText)],
  }));
  const [first, second] = files;
  if (first && !second) {
    const title = `${basename(first.uri.path)} (${state} by mc)`;
    return vscode.commands.executeCommand("vscode.diff", ...first.sides, title, {
      preserveFocus: true,
      preview: false,
    });
  }
  const resources = files.map(({ uri, sides }) => [uri, ...sides]);
  return vscode.commands.executeCommand("vscode.changes", `Edits (${state} by mc)`, resources);
}

export async function closeDiffs(state: EditState): Promise<void> {
  // The API tells nothing about a tab of several diffs but its label.
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  await vscode.window.tabGroups.close(
    tabs.filter(({ label }) => label.includes(`(${state} by mc)`)),
    true,
  );
}
