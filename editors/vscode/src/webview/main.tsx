/** The panel. It only renders the state that the extension sends. */

import "@vscode/codicons/dist/codicon.css";
import "./style.css";
import type { PlanEntry } from "@agentclientprotocol/sdk";
import { render } from "preact";
import { initialState, type State, selectOption } from "../state";
import { Composer } from "./composer";
import { action, Button, onMessage } from "./controls";
import { Markdown } from "./markdown";
import { Collapsed, EntryView, Note, QuestionView } from "./transcript";

const STEP_ICONS = { pending: "circle-large", in_progress: "arrow-circle-right", completed: "pass" };
const WELCOME =
  "## Ask about this repository\nSelect code to send it along. Type `@name` to pin a file or a symbol, or `/` for commands.";
const PROBLEMS = {
  missing: {
    text: "**`mini-cursor` was not found.** Install it from a clone of mc's repository:\n```\npipx install .\n```",
    buttons: [
      <Button class="primary" label="Look Again" onClick={action("restart")} />,
      <Button label="Set Its Path" onClick={action("showSettings")} />,
    ],
  },
  noFolder: { text: "**Open a folder.** mc works in one repository at a time.", buttons: [] },
  noModel: {
    text: "**Connect a model.** Without one, mc only shows the code that it finds.",
    buttons: [<Button class="primary" label="Choose a Model" onClick={action("chooseModel")} />],
  },
  stopped: {
    text: "**mc has stopped.** The conversation is saved.",
    buttons: [
      <Button class="primary" label="Restart" onClick={action("restart")} />,
      <Button label="Show Log" onClick={action("showLog")} />,
    ],
  },
};

function App({ state }: { state: State }) {
  const { status, entries, question, root, plan, undo } = state;
  const lacksModel = status === "idle" && !selectOption(state, "model");
  const problem = state.problem ?? (status === "offline" ? "stopped" : lacksModel && "noModel");
  const isBusy = status === "loading" || (status === "working" && !question);
  return (
    <>
      <main aria-live="polite" aria-busy={isBusy} class={entries.length ? "" : "empty"}>
        {!entries.length && !isBusy && !problem && <Markdown text={WELCOME} />}
        {entries.map((entry) => (
          <EntryView entry={entry} root={root} />
        ))}
        {question && <QuestionView question={question} root={root} />}
        {state.queued.map((text) => (
          <div class="request queued">{text}</div>
        ))}
        {isBusy && <Note icon="loading" text={status === "loading" ? "Starting…" : "Working…"} />}
        {problem && (
          <section class="card" role="alert">
            <Markdown text={PROBLEMS[problem].text} />
            <div class="buttons">{PROBLEMS[problem].buttons}</div>
          </section>
        )}
      </main>
      <footer>
        {!!plan?.length && <Checklist steps={plan} />}
        {undo && status === "idle" && (
          <div class="undo" title={[undo.request, ...undo.files].join("\n")}>
            <span class="truncated">Changed {undo.files.length === 1 ? undo.files : `${undo.files.length} files`}</span>
            <Button label="Undo" onClick={action("send", "/undo")} />
          </div>
        )}
        <Composer state={state} />
      </footer>
    </>
  );
}

function Checklist({ steps }: { steps: PlanEntry[] }) {
  const done = steps.filter(({ status }) => status === "completed").length;
  return (
    <Collapsed icon="checklist" title={`Checklist: ${done} of ${steps.length}`} open={done < steps.length}>
      {steps.map(({ status, content }) => (
        <Note icon={STEP_ICONS[status]} text={content} />
      ))}
    </Collapsed>
  );
}

let shown = initialState;
render(<App state={shown} />, document.body);

// Follow the end of the conversation, unless the user has scrolled up to read.
const log = document.querySelector("main") as HTMLElement;
let isFollowing = true;
let lastTop = 0;
const follow = () => isFollowing && log.scrollTo(0, log.scrollHeight);
new ResizeObserver(follow).observe(log);
log.addEventListener("scroll", () => {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 4;
  isFollowing = isAtEnd || (isFollowing && log.scrollTop >= lastTop);
  lastTop = log.scrollTop;
});

onMessage((message) => {
  if (message.type !== "state") return;
  const { state, unchanged } = message;
  if (state.status === "working" && shown.status !== "working") isFollowing = true;
  if (state.question && !shown.question) isFollowing = true;
  // The buttons of an answered question disappear, and would take the focus with them.
  if (!state.question && document.querySelector(".question:focus-within")) document.querySelector("textarea")?.focus();
  shown = { ...state, entries: [...shown.entries.slice(0, unchanged), ...state.entries] };
  render(<App state={shown} />, document.body);
  follow();
});
action("ready")();
