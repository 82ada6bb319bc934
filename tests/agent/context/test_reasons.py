from agent.context.reasons import why_shown
from indexer.api import LineRange
from tests.support.model import call


def test_each_range_says_why_the_model_has_it(repo, model, start_agent):
    repo.write("fees.py", "def late_fee(days):\n    return days * 3\n")
    repo.write("other.py", "OTHER = 1\n")
    model.says(call("read_file", path="other.py"), "Three a day.")
    agent = start_agent()
    agent.ask("late_fee")
    conversation = agent.agent.session.conversation
    assert why_shown(conversation, LineRange("fees.py", 0, 1, 2)) == "named in the request"
    assert why_shown(conversation, LineRange("other.py", 0, 1, 1)) == "from a tool's result"
