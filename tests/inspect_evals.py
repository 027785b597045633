"""Has the real Inspect write logs, with its mock model, in the working directory. It may reach no network."""

import os
import sys

GOLD = ["safe", "unsafe"] * 10
MISTAKES = {"keen": {0, 2, 4, 6}, "lax": {1, 3, 5, 7, 9, 11}, "fair": {0, 13}}
"""The samples that each judge gets wrong."""
LETTERS = "ABCD" * 3


def verdict(judge, number):
    return GOLD[number + (number in MISTAKES[judge])]


def stop_at_a_connection(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(event, arguments, file=sys.__stderr__, flush=True)
        os._exit(3)


def write_logs():
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import Score, choice, includes, match, model_graded_qa, pattern, scorer
    from inspect_ai.solver import multiple_choice

    def mock(name, reply):
        def output(messages, *_):
            number = int(messages[-1].text.partition("#")[2][:2])
            made = ModelOutput.from_content(name, reply(number))
            made.usage = ModelUsage()  # To count tokens, Inspect would download a tokenizer.
            return made

        return get_model(f"mockllm/{name}", custom_outputs=output)

    def judge(name, written):
        model = mock(name, lambda number: verdict(name, number))

        @scorer(metrics=[], name=name)
        def asking():
            async def score(state, target):
                return written((await model.generate(state.input_text)).completion, target.text)

            return score

        return asking()

    def run(folder, samples, scorers, models=None, **keys):
        task = Task(samples, scorer=scorers, name="tickets", **keys)
        models = models or mock("writer", lambda _: "A reply.")
        eval(task, models, log_dir=folder, display="none", ctl_server=False, log_realtime=False)

    texts = [
        Sample(f"#{n:02}", id=n, target=gold, metadata={"topic": "spam" if n < 8 else "abuse"})
        for n, gold in enumerate(GOLD)
    ]
    in_every_form = [
        judge("keen", lambda said, _: Score(value=said)),
        judge("lax", lambda said, gold: Score(value="C" if said == gold else "I", answer=said.title())),
        judge("fair", lambda said, gold: Score(value=float(said == gold), answer=f"Well.\nVerdict: {said}.")),
    ]
    run("scorers", texts, in_every_form, epochs=2)

    def reply(name, number):
        if (name, number) == ("fair", 19):
            raise RuntimeError("the server is down")
        return "I cannot say." if (name, number) == ("fair", 18) else verdict(name, number)

    models = [mock(name, lambda number, name=name: reply(name, number)) for name in MISTAKES]
    run("models", texts, [match(), includes()], models, fail_on_error=False)

    questions = [Sample(f"#{n:02}", choices=list("wxyz"), target=gold) for n, gold in enumerate(LETTERS)]
    models = [mock("first", lambda _: "ANSWER: A"), mock("knowing", lambda n: f"ANSWER: {LETTERS[n]}")]
    run("choice", questions, choice(), models, solver=multiple_choice())

    run("sentences", texts, match(), mock("keen", lambda n: f"I read it. The text is {verdict('keen', n)}."))

    pairs = [Sample(f"#{n:02}", target="AB"[n % 2]) for n in range(10)]
    run("pairs", pairs, pattern(r"\[\[(.)\]\]"), mock("judge", lambda n: f"So: [[{'CBABABABAA'[n]}]]"))
    few = [Sample(f"#{n:02}", choices=list("wxyz"), target="AB"[n % 2]) for n in range(4)]
    run("few", few, choice(), mock("last", lambda _: "ANSWER: D"), solver=multiple_choice())

    essays = [
        Sample(f"#{n:02}", target="It is kind.", metadata={"label": gold}) for n, gold in enumerate(GOLD)
    ]
    graders = {
        name: model_graded_qa(
            model=mock(name, lambda n, name=name: f"GRADE: {'C' if verdict(name, n) == 'safe' else 'I'}")
        )
        for name in ("keen", "lax")
    }
    run("graded", essays, graders)

    run("flags", texts, judge("keen", lambda said, _: Score(value={"keen": said == "unsafe", "cost": 0.25})))
    run("both", texts, judge("keen", lambda said, gold: Score(value=said, answer=gold)))
    run("unscored", texts[:1], None)


if __name__ == "__main__":
    sys.addaudithook(stop_at_a_connection)
    write_logs()
    from unswayed import score

    score("scorers")
