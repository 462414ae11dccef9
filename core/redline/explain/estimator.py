"""The four estimates of success, fitted to one agent."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from redline.explain import methods
from redline.explain.task import ExplainableTask
from redline.explain.trials import Trials, run_trials
from redline.formats.arrays import Array, Arrays
from redline.learning.intervals import Z
from redline.results import METHODS, Method, Reliability

# Several value functions, whose disagreement is the uncertainty.
_MEMBERS = ("first", "second", "third")
_PRIOR_VISITS = 4
_SEED = 20_210
NO_Q = "introspection reads Q-values, and this agent has none"
NO_FINAL_REWARD = "driving has no final reward, so introspection takes the greatest Q-value met as R"


class Estimates(NamedTuple):
    # By method. Introspection is missing where it does not apply, and memory is NaN for a pair never tried.
    chances: dict[Method, Array]
    margins: Array
    visits: Array
    state_visits: Array


def _pairs(keys: Array, options: Array) -> Array:
    return np.asarray(keys * 256 + options)


@dataclass(frozen=True)
class Estimator:
    arrays: Arrays

    @classmethod
    def fit(cls, subject: ExplainableTask) -> tuple[Self, dict[Method, Reliability]]:
        """Three separate sets of trials fit it, calibrate it and judge it."""
        rng = np.random.default_rng(_SEED)
        past, held_out, fresh = (run_trials(subject, count, rng) for count in subject.trials)
        pairs, which = np.unique(_pairs(past.keys, past.options), return_inverse=True)
        rows = past.inputs[past.reached]
        arrays = {
            "pairs": pairs,
            "visits": np.bincount(which),
            "successes": np.bincount(which, past.outcomes),
            "base_rate": np.array(np.clip(past.outcomes.mean(), 0.001, 0.999)),
            "centre": rows.mean(axis=0),
            "scale": 1 / np.maximum(rows.std(axis=0), 0.2),
        }
        if subject.final_reward is not None:
            arrays["final_reward"] = np.array(subject.final_reward or max(past.scores.max(), 1e-9))
        rows -= arrays["centre"]
        rows *= arrays["scale"]
        for name in _MEMBERS:
            arrays |= methods.learn_success(past, rows, name, rng)
        estimator = cls(arrays)
        columns = estimator._raw(held_out.keys, held_out.options, held_out.scores, held_out.inputs[:, 0])[1]
        arrays["blend"] = methods.logistic_fit(columns, held_out.outcomes)
        arrays["bin_trials"] = np.bincount(
            methods.bin_of(expit(columns @ arrays["blend"])), minlength=methods.BINS
        )
        return estimator, estimator._judge(fresh, subject)

    def _judge(self, fresh: Trials, subject: ExplainableTask) -> dict[Method, Reliability]:
        chances = self.estimate(fresh.keys, fresh.options, fresh.scores, fresh.inputs[:, 0]).chances
        report = dict.fromkeys(METHODS, Reliability(note=NO_Q))
        for method, said in chances.items():
            report[method] = methods.reliability(
                np.nan_to_num(said, nan=float(self.arrays["base_rate"])), fresh.outcomes
            )
        untried = np.isnan(chances["memory"]).mean()
        report["memory"].note = f"{untried:.1%} of these had no past trial, and count as the base rate"
        if subject.final_reward == 0:
            report["introspection"].note = NO_FINAL_REWARD
        return report

    def _raw(self, keys: Array, options: Array, scores: Array, inputs: Array) -> tuple[Estimates, Array]:
        arrays, pairs = self.arrays, _pairs(keys, options)
        at = np.minimum(np.searchsorted(arrays["pairs"], pairs), len(arrays["pairs"]) - 1)
        visits, successes = (
            arrays[name][at] * (arrays["pairs"][at] == pairs) for name in ("visits", "successes")
        )
        totals = np.r_[0, np.cumsum(arrays["visits"])]
        first, last = (
            totals[np.searchsorted(arrays["pairs"], _pairs(keys, edge))] for edge in np.array([0, 255])
        )
        scaled = (inputs - arrays["centre"]) * arrays["scale"]
        logits = np.array([methods.logits(arrays, name, scaled) for name in _MEMBERS])
        chances: dict[Method, Array] = {
            "memory": successes / np.where(visits, visits, np.nan),
            "learning": expit(logits.mean(axis=0)),
        }
        remembered = (successes + _PRIOR_VISITS * arrays["base_rate"]) / (visits + _PRIOR_VISITS)
        columns = [np.ones(len(keys)), logits.mean(axis=0), chances["learning"], logit(remembered)]
        if "final_reward" in arrays:
            chances["introspection"] = methods.introspection(scores, float(arrays["final_reward"]))
            columns.append(chances["introspection"])
        return Estimates(chances, expit(logits).var(axis=0, ddof=1), visits, last - first), np.column_stack(
            columns
        )

    def estimate(self, keys: Array, options: Array, scores: Array, inputs: Array) -> Estimates:
        raw, columns = self._raw(keys, options, scores, inputs)
        chance = raw.chances["calibrated"] = expit(columns @ self.arrays["blend"])
        checked = self.arrays["bin_trials"][methods.bin_of(chance)] + 1
        return raw._replace(
            margins=Z * np.sqrt(raw.margins + (chance * (1 - chance) + 1 / checked) / checked)
        )
