"""From estimates to an answer in plain words."""

import numpy as np

from redline.errors import FieldError, UserError
from redline.explain.estimator import NO_FINAL_REWARD, NO_Q, Estimator
from redline.explain.task import ExplainableTask, StateBatch
from redline.learning.intervals import wilson
from redline.results import Explanation, Method, Option
from redline.spec.questions import Question

# Chances closer than this are called the same.
_SAME = 0.02


def _percent(chance: float | None) -> str:
    if chance is None:
        return "unknown"
    return "over 99%" if chance > 0.995 else "under 1%" if chance < 0.005 else f"{chance:.0%}"


def _compare(chosen: Option, other: Option) -> str:
    if chosen.probability is None or other.probability is None:
        return f"I have no record that compares it with '{other.label}'."
    gap, theirs = other.probability - chosen.probability, _percent(other.probability)
    if abs(gap) < _SAME:
        return f"'{other.label}' is about as good ({theirs}), but my policy prefers this one."
    if gap < 0:
        return f"With '{other.label}' it is only {theirs}."
    return f"'{other.label}' looks better by this measure ({theirs}), but my policy prefers this one."


def _options(
    subject: ExplainableTask, estimator: Estimator, now: StateBatch, method: Method
) -> tuple[list[Option], int]:
    """`now` holds one or more guesses at the same moment."""
    legal, guesses = np.flatnonzero(now.masks[0]), len(now.keys)
    every, options = (
        StateBatch(*(np.repeat(part, len(legal), axis=0) for part in now)),
        np.tile(legal, guesses),
    )
    scores = every.scores[np.arange(len(options)), options]
    found = estimator.estimate(
        every.keys, options, scores, subject.inputs(every, options, np.zeros(len(options)))
    )
    if method not in found.chances:
        raise UserError(NO_Q)
    chances = found.chances[method].reshape(guesses, -1).mean(axis=0)
    margins, listed = found.margins.reshape(guesses, -1).mean(axis=0), []
    for action, chance, margin, visits in zip(
        legal.tolist(), chances.tolist(), margins, found.visits, strict=False
    ):
        option = Option(action=action, label=subject.labels[action], experience=visits)
        if not np.isnan(chance):
            option.probability = round(chance, 4)
            if method != "introspection":
                low, high = (
                    wilson(chance, visits) if method == "memory" else (chance - margin, chance + margin)
                )
                option.low, option.high = round(max(float(low), 0.0), 4), round(min(float(high), 1.0), 4)
        listed.append(option)
    return sorted(listed, key=lambda option: -(option.probability or 0)), int(found.state_visits[0])


def answer(
    subject: ExplainableTask, estimator: Estimator, now: StateBatch, question: Question
) -> Explanation:
    options, experience = _options(subject, estimator, now, question.method)
    chosen = next(option for option in options if option.action == np.bincount(now.chosen).argmax())
    others = [option for option in options if option is not chosen]
    mine = f"I chose '{chosen.label}'. Its chance of {subject.success} is {_percent(chosen.probability)}."
    for option in others:
        option.why_not = f"{mine} {_compare(chosen, option)}"
    why = others[0].why_not if others else f"{mine} It is my only legal move."
    best = now.scores[0, chosen.action]
    if subject.random_ties and (now.scores[0, now.masks[0]] == best).sum() > 1:
        why = f"I rate several actions the same here, so I pick at random. {mine}"
    if not experience:
        why = f"I never met this state in my trials, so this is a guess from others. {why}"
    asked = next((option for option in options if option.action == question.why_not), None)
    if question.why_not is not None and asked is None:
        raise FieldError(
            "why_not", f"should be a legal action: {', '.join(str(option.action) for option in options)}"
        )
    return Explanation(
        method=question.method,
        success=subject.success,
        seen=experience > 0,
        experience=experience,
        chosen=chosen.action,
        why=why or "",
        why_not=asked and (asked.why_not or "That is what I chose."),
        actions=options,
        note=NO_FINAL_REWARD if question.method == "introspection" and subject.final_reward == 0 else None,
    )
