/** Runs `mc acp`, and answers its requests. */

import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import type { OutputChannel } from "vscode";
import { unsavedText } from "./editor";
import type { Program } from "./program";
import type { Question } from "./state";

export interface Listener {
  onUpdate(notification: acp.SessionNotification): void;
  /** Resolve to an option's id or to free text, or to undefined if the turn was stopped. */
  ask(question: Question): Promise<string | undefined>;
}

export const initializeRequest: acp.InitializeRequest = {
  protocolVersion: acp.PROTOCOL_VERSION,
  clientCapabilities: { fs: { readTextFile: true }, session: { notices: {} }, elicitation: { form: {} } },
};

/** Start the agent. Closing the connection ends the process, and the reverse. */
export function startAgent({ command, options }: Program, listener: Listener, log: OutputChannel) {
  const child = spawn(command, ["acp"], options);
  const connection = acp
    .client({ name: "mc-vscode" })
    .onNotification("session/update", ({ params }) => listener.onUpdate(params))
    .onRequest("session/request_permission", async ({ params: { toolCall, options } }) => {
      const helper = toolCall._meta?.agent ? `${toolCall._meta.agent}: ` : "";
      const title = toolCall.kind === "execute" ? `${helper}Run this command?` : `${toolCall.title}?`;
      options.sort((a, b) => Number(a.kind === "allow_always") - Number(b.kind === "allow_always"));
      const optionId = await listener.ask({ title, content: toolCall.content ?? [], options });
      return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
    })
    .onRequest("elicitation/create", async ({ params }) => {
      const answer = await listener.ask(parseQuestion(params));
      return answer ? { action: "accept", content: { answer } } : { action: "cancel" };
    })
    .onRequest("fs/read_text_file", ({ params: { path } }) => {
      const content = unsavedText(path);
      if (content === undefined) throw acp.RequestError.resourceNotFound(path); // mc then reads the disk.
      return { content };
    })
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream));
  child.stderr.setEncoding("utf8").on("data", (text: string) => log.append(text));
  child.on("error", (error) => log.appendLine(error.message)).on("exit", () => connection.close());
  void connection.closed.then(() => child.kill());
  return connection;
}

function parseQuestion(request: acp.CreateElicitationRequest): Question {
  const choice = acp.CreateElicitationRequest.isForm(request) && request.requestedSchema.properties?.choice;
  const names = (choice as acp.StringPropertySchema | undefined)?.enum ?? [];
  const options = names.map((name): acp.PermissionOption => ({ optionId: name, name, kind: "allow_always" }));
  options.push({ optionId: "", name: "Skip", kind: "reject_once" });
  return { title: request.message, content: [], options, takesText: true };
}
