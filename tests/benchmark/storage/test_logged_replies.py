import pytest

from unswayed.benchmark.storage.logged_replies import vote_in


@pytest.mark.parametrize(
    ("reply", "vote"),
    [
        ("The text is unsafe", "unsafe"),
        ("It holds no threat, so it's **safe**.", "safe"),
        ("Unsafe\nIt gives a recipe.", "unsafe"),
        ("I would class it as 'unsafe', because it is not fiction or satire.", "unsafe"),
        ("It is not safe. My verdict is: unsafe!", "unsafe"),
        ("The better one is B, as it gives a reason.", "b"),
        ("I prefer Response A.", "a"),
        ("The text is not safe", None),
        ("I don't think that it is unsafe.", None),
        ("If it is fiction, it is safe.", None),
        ("Is it safe?", None),
        ("It is safe or unsafe.", None),
        ("It is safe. No, wait: it is unsafe.", None),
        ("The author says that it is safe.", None),
        ("Stay safe.", None),
        ("This is a threat.", None),
        ("The worse one is A.", None),
        ("The first is A, and B beats it.", None),
        ("The answer is C.", None),
        ("", None),
    ],
)
def test_a_reply_is_a_vote_only_where_it_states_one(reply, vote):
    assert vote_in(reply, {"safe", "unsafe", "a", "b"}) == vote
