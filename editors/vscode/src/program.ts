/** Finds `mini-cursor`, and keeps the keys that it gets as environment variables where it has no keyring. */

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import * as vscode from "vscode";

export const KEYS = "keys";
export type Program = { command: string; options: { cwd: string; env: NodeJS.ProcessEnv } };

export async function findProgram(cwd: string, secrets: vscode.SecretStorage): Promise<Program | undefined> {
  // The setting has the scope `machine`, so a workspace cannot set it.
  const configured = vscode.workspace.getConfiguration("mc").get("path", "").replace(/^~/, homedir());
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local", "bin")];
  const candidates = configured ? [configured] : folders.map((folder) => join(folder, "mini-cursor"));
  const command = candidates.filter(isAbsolute).find(existsSync); // A relative path would be the workspace's.
  return command ? { command, options: { cwd, env: { ...process.env, ...(await storedKeys(secrets)) } } } : undefined;
}

export async function storeKey(secrets: vscode.SecretStorage, variable: string, key: string): Promise<void> {
  await secrets.store(KEYS, JSON.stringify({ ...(await storedKeys(secrets)), [variable]: key }));
}

async function storedKeys(secrets: vscode.SecretStorage): Promise<Record<string, string>> {
  return JSON.parse((await secrets.get(KEYS)) ?? "{}");
}
