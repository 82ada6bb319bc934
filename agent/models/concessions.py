"""What a request gives up after a refusal. The status says whether the request is at fault, and the words say where."""

import re

from agent.models.options import LEAST_OUTPUT, MESSAGES_API, OPTIONS, UNSUPPORTED, Options, name_of
from agent.models.refusals import WEB_PAGE, Refusal

_BAD_REQUEST = (400, 404, 405, 415, 422)
_OUTPUT_LIMIT = r"max.(completion.|output.|new.)?tokens"
_NUMBER = re.compile(r"(?<![\w.,-])(?<!code: )(?<!status )\d{1,3}(?:,?\d{3})*(?![\w-])", re.I)
_SOME_FIELD = re.compile(r"param|field|argument|propert|extra.input", re.I)
_HARMLESS = ("stream_options", "include")  # Worth a try where a refusal does not say which field it means.
_IN_HISTORY = r"(messages|input)[.\[]\d"


def lower_limit(options: Options, refusal: Refusal) -> bool:
    """Follow a refusal that tells the most that the model can write, or the account can pay for."""
    if refusal.status not in (400, 402, 422) or not refusal.says(_OUTPUT_LIMIT):
        return False
    if refusal.says("context|budget|unsupported param"):
        return False
    numbers = (int(number.replace(",", "")) for number in _NUMBER.findall(refusal.message))
    lower = [number for number in numbers if LEAST_OUTPUT <= number < options.output_limit]
    is_news = bool(lower) or not options.sends_limit
    options.most_output = max(lower, default=options.most_output)
    options.sends_limit = True
    return is_news


def give_way(options: Options, refusal: Refusal, is_settled: bool) -> bool:
    """Give up what the refusal points at, and return whether there was any such thing.

    Some servers call a bad request their own error. That counts only once it `is_settled` that it will not pass.
    """
    is_mislabelled = (
        is_settled and refusal.status in (500, 501, None) and refusal.says(f"{UNSUPPORTED}|invalid.request")
    )
    if not (refusal.status in (*_BAD_REQUEST, WEB_PAGE) or is_mislabelled):
        return False
    sent = [key for key in options.wanted if not options.is_refused(key)]
    named = (
        name
        for name, option in OPTIONS.items()
        if name in map(name_of, sent) and refusal.says(option.named_by)
    )
    if name := next(named, ""):
        culprits = [key for key in sent if name_of(key) == name]
        is_about_history = name in ("effort", "adaptive_thinking") and refusal.says(_IN_HISTORY)
        is_lasting = OPTIONS[name].is_field and not (is_mislabelled or is_about_history)
    elif refusal.status in (404, 405, WEB_PAGE):
        culprits = [key for key in sent if key == MESSAGES_API]
        is_lasting = refusal.status != WEB_PAGE
    else:
        culprits = [key for key in sent if key in _HARMLESS and _SOME_FIELD.search(refusal.message)]
        is_lasting = False
    options.refused |= dict.fromkeys(culprits, refusal.summary)
    options.lasting += culprits if is_lasting else []
    return bool(culprits)
