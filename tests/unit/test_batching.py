import asyncio

from fairseq_cmpt.server.batching import Batcher


def answered(requests, abandoned=()):
    """Each request's answers or error, and the texts of each round."""
    rounds = []

    def work(texts, how):
        rounds.append(texts)
        if "bad" in texts:
            raise ValueError
        return [f"{how}:{text[:3]}" for text in texts]

    async def ask_all():
        batcher = Batcher(work)
        asked = (
            batcher.answers(texts, how, lambda gone=number in abandoned: asyncio.sleep(0, gone))
            for number, (texts, how) in enumerate(requests)
        )
        return await asyncio.gather(*asked, return_exceptions=True)

    return asyncio.run(ask_all()), rounds


def test_like_requests_share_a_round():
    answers, rounds = answered([(["a", "b"], "zh"), (["c"], "bo"), (["d"], "zh"), ([], "zh")])
    assert answers == [["zh:a", "zh:b"], ["bo:c"], ["zh:d"], []]
    assert rounds == [["a", "b", "d"], ["c"]]


def test_a_long_request_takes_turns_and_ends_with_its_caller():
    long = [f"{number:03}" * 1000 for number in range(9)]
    answers, rounds = answered([(long, "zh"), (["a"], "bo")])
    assert answers[0] == [f"zh:{number:03}" for number in range(9)]
    assert rounds[1] == ["a"] and len(rounds) == 4
    answers, rounds = answered([(long, "zh")], abandoned=[0])
    assert isinstance(answers[0], ConnectionAbortedError) and len(rounds) == 1


def test_one_callers_error_is_theirs_alone():
    (first, second, third), _ = answered([(["a"], "zh"), (["bad"], "zh"), (["c"], "zh")])
    assert (first, third) == (["zh:a"], ["zh:c"]) and isinstance(second, ValueError)
