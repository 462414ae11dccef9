"""From estimates to an answer in plain words."""

import numpy as np

from redline.errors import FieldError, UserError
from redline.explain.estimator import NO_FINAL_REWARD, NO_Q, Estimator
from redline.explain.task import ExplainableTask, StateBatch
from redline.intervals import wilson
from redline.results import Explanation, Method, Option
from redline.spec.questions import Question

# Probabilities closer than this are called the same.
_SAME = 0.02


def _percent(prob: float | None) -> str:
    if prob is None:
        return "unknown"
    if prob > 0.995:
        return "over 99%"
    if prob < 0.005:
        return "under 1%"
    return f"{prob:.0%}"


def _compare(chosen: Option, other: Option) -> str:
    if chosen.probability is None or other.probability is None:
        return f"I have no record that compares it with '{other.label}'."
    gap = other.probability - chosen.probability
    percent = _percent(other.probability)
    if abs(gap) < _SAME:
        return f"'{other.label}' is about as good ({percent}), but my policy prefers this one."
    if gap < 0:
        return f"With '{other.label}' it is only {percent}."
    return f"'{other.label}' looks better by this measure ({percent}), but my policy prefers this one."


def _rate_options(
    task: ExplainableTask, estimator: Estimator, states: StateBatch, method: Method
) -> tuple[list[Option], int]:
    """The legal options, likeliest to succeed first, and how many trials began in this state."""
    legal = np.flatnonzero(states.masks[0])
    num_samples = len(states.keys)
    # A row for each sample and legal option.
    repeated = states.select(np.repeat(np.arange(num_samples), len(legal)))
    taken = np.tile(legal, num_samples)
    scores = repeated.scores[np.arange(len(taken)), taken]
    inputs = task.inputs(repeated, taken, elapsed=np.zeros(len(taken)))
    estimates = estimator.estimate(repeated.keys, taken, scores, inputs)
    if method not in estimates.probs:
        raise UserError(NO_Q)
    probs = estimates.probs[method].reshape(num_samples, -1).mean(axis=0)
    margins = estimates.margins.reshape(num_samples, -1).mean(axis=0)

    options = []
    for index, action in enumerate(legal.tolist()):
        prob = float(probs[index])
        visits = estimates.visits[index]
        option = Option(action=action, label=task.labels[action], experience=visits)
        options.append(option)
        if np.isnan(prob):
            continue
        option.probability = round(prob, 4)
        if method == "introspection":
            continue
        if method == "memory":
            low, high = wilson(prob, visits)
        else:
            low = prob - margins[index]
            high = prob + margins[index]
        option.low = round(max(float(low), 0.0), 4)
        option.high = round(min(float(high), 1.0), 4)
    options.sort(key=lambda option: -(option.probability or 0))
    return options, int(estimates.state_visits[0])


def answer(
    task: ExplainableTask, estimator: Estimator, states: StateBatch, question: Question
) -> Explanation:
    """Explain one decision. `states` holds its state, or several samples of it if a part is hidden."""
    options, experience = _rate_options(task, estimator, states, question.method)
    by_action = {option.action: option for option in options}
    if question.why_not is not None and question.why_not not in by_action:
        raise FieldError("why_not", f"should be a legal action: {', '.join(map(str, by_action))}")

    most_chosen = int(np.bincount(states.chosen).argmax())
    chosen = by_action[most_chosen]
    others = [option for option in options if option is not chosen]
    choice = f"I chose '{chosen.label}'. Its chance of {task.success} is {_percent(chosen.probability)}."
    for option in others:
        option.why_not = f"{choice} {_compare(chosen, option)}"

    legal_scores = states.scores[0, states.masks[0]]
    num_tied = (legal_scores == states.scores[0, chosen.action]).sum()
    if task.random_ties and num_tied > 1:
        why = f"I rate several actions the same here, so I pick at random. {choice}"
    elif others:
        why = f"{choice} {_compare(chosen, others[0])}"
    else:
        why = f"{choice} It is my only legal move."
    if not experience:
        why = f"I never met this state in my trials, so this is a guess from others. {why}"

    why_not = None
    if question.why_not is not None:
        why_not = by_action[question.why_not].why_not or "That is what I chose."
    return Explanation(
        method=question.method,
        success=task.success,
        seen=experience > 0,
        experience=experience,
        chosen=chosen.action,
        why=why,
        why_not=why_not,
        actions=options,
        note=NO_FINAL_REWARD if question.method == "introspection" and task.final_reward == 0 else None,
    )
