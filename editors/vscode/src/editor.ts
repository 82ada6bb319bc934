/** The editor as context: its selection, its active file and its unsaved text. */

import { existsSync, realpathSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { Location } from "./state";

export type Attachment = { label: string; isSelection: boolean; block: ContentBlock };

/** Return what may go with the next request, best first: the selection, and the active file. */
export function attachments(): Attachment[] {
  const editor = vscode.window.activeTextEditor;
  if (!editor || !["file", "untitled"].includes(editor.document.uri.scheme)) return [];
  const { document, selection } = editor;
  const name = basename(document.fileName);
  // With this priority mc takes the file as a hint, and does not pin it.
  const link: ContentBlock = { type: "resource_link", uri: `${document.uri}`, name, annotations: { priority: 0 } };
  const file = { label: name, isSelection: false, block: link };
  if (selection.isEmpty) return [file];
  const lines = `${selection.start.line + 1}-${selection.end.line + (selection.end.character > 0 ? 1 : 0)}`;
  const resource = { uri: `${document.uri}#L${lines}`, text: document.getText(selection) };
  const label = `${vscode.workspace.asRelativePath(document.uri, false)}:${lines}`;
  return [{ label, isSelection: true, block: { type: "resource", resource } }, file];
}

/** mc names files by their real paths, and the editor may have opened them through a link. */
export function unsavedText(realPath: string): string | undefined {
  const unsaved = vscode.workspace.textDocuments.filter(({ isDirty, uri }) => isDirty && uri.scheme === "file");
  return unsaved.find(({ fileName }) => existsSync(fileName) && realpathSync(fileName) === realPath)?.getText();
}

export function workspaceFolder(): string | undefined {
  return vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
}

export function openLocation(root: string, { path, line, endLine }: Location): Thenable<unknown> {
  const folder = workspaceFolder() ?? root;
  const file = [join(folder, relative(realpathSync(folder), resolve(root, path))), resolve(root, path)].find(
    existsSync,
  );
  // A model may cite only the end of a path.
  if (!file) return vscode.commands.executeCommand("workbench.action.quickOpen", `${path}:${line ?? 1}`);
  const selection = line ? new vscode.Range(line - 1, 0, Math.max(line, endLine ?? 0), 0) : undefined;
  return vscode.commands.executeCommand("vscode.open", vscode.Uri.file(file), { selection });
}
