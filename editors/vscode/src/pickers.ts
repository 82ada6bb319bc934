/** The quick picks: a model with its key, and a saved conversation. */

import type { ClientContext } from "@agentclientprotocol/sdk";
import { window } from "vscode";

type Provider = { name: string; prefix: string; address: string; keyVariable: string; lacksKey: boolean };
type ModelList = { models: string[]; isKeyStored: boolean };
const ANOTHER_MODEL = "Type a name…";

/** Return the model's name, and any new key for which mc has no keyring. */
export async function pickModel(agent: ClientContext, cwd: string) {
  const { providers } = await agent.request<{ providers: Provider[] }>("_mc/providers", { cwd });
  const items = providers.map((item) => ({ ...item, label: item.name, description: item.address }));
  const provider = await window.showQuickPick(items, { title: "Choose a Provider", ignoreFocusOut: true });
  if (!provider) return;
  const { prefix, address, keyVariable, lacksKey } = provider;
  const typed = await window.showInputBox({
    title: `Key for ${address}`,
    placeHolder: lacksKey ? "Paste the key" : "Leave this empty, unless you have a new key",
    prompt: "It is kept in your keyring, or in VS Code's secret storage.",
    password: true,
    ignoreFocusOut: true,
  });
  if (typed === undefined) return;
  const key = typed.trim();
  const { models, isKeyStored } = await agent.request<ModelList>("_mc/models", { cwd, prefix, key });
  const options = { title: "Choose a Model", ignoreFocusOut: true };
  const picked = await window.showQuickPick([...models, ANOTHER_MODEL], options);
  const name = picked === ANOTHER_MODEL ? (await window.showInputBox(options))?.trim() : picked;
  return name ? { name: prefix + name, keyVariable, key: isKeyStored ? "" : key } : undefined;
}

export async function pickConversation(agent: ClientContext, cwd: string): Promise<string | undefined> {
  const { sessions } = await agent.request("session/list", { cwd });
  const items = sessions.map(({ sessionId, title, updatedAt }) => ({
    sessionId,
    label: title ?? sessionId,
    description: new Date(updatedAt ?? 0).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  }));
  const placeHolder = items.length ? "Resume a conversation" : "This repository has no saved conversation";
  return (await window.showQuickPick(items, { placeHolder, ignoreFocusOut: true }))?.sessionId;
}
