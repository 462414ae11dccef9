from harness.limits import command_for, past_the_limits, refusal


def test_each_limit_is_refused_by_name_under_a_memory_cap(redline):
    for name, (kind, content, words) in past_the_limits().items():
        assert words in refusal(redline, command_for(redline, kind, content)), name
    assert "1000" in refusal(redline, ("list", "--limit", "1001"))
    assert redline.json("list") == []
