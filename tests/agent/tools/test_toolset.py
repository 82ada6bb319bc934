import pytest


@pytest.mark.parametrize(("window", "is_offered"), [(4000, False), (8000, True)])
def test_a_tool_is_offered_where_the_window_has_room(start_agent, model, window, is_offered):
    model.script = ["One.", "Two."]
    agent = start_agent(context_window=window)
    assert [agent.ask(question).stop_reason for question in ("first", "second")] == ["complete"] * 2
    first, second = (request["tools"] for request in model.requests)
    names = [tool["function"]["name"] for tool in first]
    assert first == second
    assert names[9] == "remember"
    assert ("find_references" in names) == is_offered
    assert ("source" in first[0]["function"]["parameters"]["properties"]) == is_offered
