"""A scripted model for completion, and an editor that talks to `mc lsp`."""

import json
import subprocess
from itertools import count

from tests.support.model import Events, Http
from tests.support.repo import MC, wait_until

CURSOR = "‸"


def text_event(text, ending=None):
    return {"choices": [{"text": text, "finish_reason": ending}]}


class Infill:
    """One path of a scripted server. It answers mc's probes itself, and keeps the other requests."""

    def __init__(self, model, path="/v1/completions", event=text_event, reads_suffix=True):
        self.reply = "pass"  # Text, or `Http`, or `Events`.
        self.requests = []
        self.probes = []
        self._event = event
        self._reads_suffix = reads_suffix
        model.routes[path] = self.answer

    def answer(self, request):
        prompt = request.get("prompt") or request["input_prefix"]
        if prompt.endswith("total = 1 +"):
            self.probes.append(request)
            suffix = request.get("suffix", request.get("input_suffix", "")) if self._reads_suffix else ""
            return Http(200, self._event(" 1") | {"usage": {"prompt_tokens": len(prompt + suffix)}})
        self.requests.append(request)
        if not isinstance(self.reply, str):
            return self.reply
        if not request["stream"]:
            return Http(200, self._event(self.reply))
        return Events([*map(self._event, self.reply.splitlines(keepends=True)), "data: [DONE]\n\n"])

    @property
    def sent(self):
        return json.dumps(self.requests)


class Editor:
    """It reads strictly, so anything but the protocol on mc's output fails the test."""

    def __init__(self, repo, log, encodings=("utf-16",)):
        self.root = repo.root
        self.messages = []
        self.encoding = {"utf-16": ("utf-16-le", 2), "utf-8": ("utf-8", 1)}[encodings[0]]
        self.process = subprocess.Popen(
            [*MC, "lsp"], cwd=repo.root.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
        )
        self._ids = count(1)
        self._answers = {}
        self._opened = set()
        capabilities = {"general": {"positionEncodings": encodings}}
        result = self.ask("initialize", processId=None, rootUri=repo.root.as_uri(), capabilities=capabilities)
        self.capabilities = result["capabilities"]
        self.send(method="initialized", params={})

    def show(self, name, marked, language="python"):
        """Open or change a buffer. Return the position of the cursor's mark."""
        uri = name if ":" in name else (self.root / name).as_uri()
        text = marked.replace(CURSOR, "")
        document = {"uri": uri, "version": next(self._ids)}
        if uri in self._opened:
            change = {"textDocument": document, "contentChanges": [{"text": text}]}
            self.send(method="textDocument/didChange", params=change)
        else:
            self._opened.add(uri)
            opened = document | {"languageId": language, "text": text}
            self.send(method="textDocument/didOpen", params={"textDocument": opened})
        *above, line = marked.partition(CURSOR)[0].split("\n")
        codec, width = self.encoding
        position = {"line": len(above), "character": len(line.encode(codec)) // width}
        return {"textDocument": {"uri": uri}, "position": position}

    def begin_completion(self, name, marked, **options):
        place = self.show(name, marked, **options)
        return self.begin("textDocument/inlineCompletion", **place, context={"triggerKind": 2})

    def complete(self, name, marked, **options):
        items = self.answer(self.begin_completion(name, marked, **options))["result"]["items"]
        return items[0]["insertText"] if items else ""

    def complete_until(self, condition, name, marked, **options):
        """Keep typing until the condition holds, since completion does not wait for a slow index."""
        edits = count()

        def attempt():
            self.complete(name, marked + "\n" * next(edits), **options)
            return condition()

        wait_until(attempt)

    def begin(self, method, **parameters):
        number = next(self._ids)
        self.send(id=number, method=method, params=parameters or None)
        return number

    def ask(self, method, **parameters):
        return self.answer(self.begin(method, **parameters))["result"]

    def answer(self, number):
        while number not in self._answers:
            header = self.process.stdout.readline()
            assert header.startswith(b"Content-Length: "), header
            while self.process.stdout.readline().strip():
                pass
            message = json.loads(self.process.stdout.read(int(header.split()[1])))
            if message.get("method") == "window/showMessage":
                self.messages.append(message["params"]["message"])
            else:
                self._answers[message["id"]] = message
        return self._answers.pop(number)

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def close(self):
        self.process.terminate()
        self.process.communicate()
