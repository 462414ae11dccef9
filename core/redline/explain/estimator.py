"""The four estimates of success, fitted to one agent."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from redline.explain import methods
from redline.explain.task import ExplainableTask
from redline.explain.trials import Trials, run_trials
from redline.formats.arrays import Array, Arrays
from redline.intervals import Z
from redline.results import METHODS, Method, Reliability

# Several success networks, whose disagreement is the uncertainty.
_ENSEMBLE = ("first", "second", "third")
_PRIOR_VISITS = 4
_MAX_OPTIONS = 256
_SEED = 20_210
NO_Q = "introspection reads Q-values, and this agent has none"
NO_FINAL_REWARD = "driving has no final reward, so introspection takes the greatest Q-value met as R"


class Estimates(NamedTuple):
    """Of one option in each of some states. Every array is (states,)."""

    # The probability of success by each method that applies. That of memory is NaN for a pair never tried.
    probs: dict[Method, Array]
    # Half the width of the interval around a learned or calibrated probability.
    margins: Array
    # The trials that began with this option in this state, and with any option in it.
    visits: Array
    state_visits: Array


class _Uncalibrated(NamedTuple):
    probs: dict[Method, Array]
    # (states, features): what the calibration's logistic regression reads.
    features: Array
    ensemble_variance: Array
    visits: Array


def _pair_ids(keys: Array, options: Array | int) -> Array:
    """One integer for each state and option, which sorts by state."""
    return np.asarray(keys * _MAX_OPTIONS + options)


@dataclass(frozen=True)
class Estimator:
    """The probability of success after an option. Its arrays are stored, so their names are fixed.

    | Name | Shape | Holds |
    |---|---|---|
    | `pairs` | pairs | The sorted ids of the states and options that began a trial |
    | `visits`, `successes` | pairs | How many trials each began, and how many of those succeeded |
    | `base_rate` | scalar | The share of all trials that succeeded |
    | `centre`, `scale` | inputs | What standardises the networks' inputs |
    | `first.*`, `second.*`, `third.*` | | The success networks |
    | `final_reward` | scalar | Introspection's R, for an agent with Q-values |
    | `blend` | 4, or 5 with introspection | The calibration's weights |
    | `bin_trials` | bins | How many calibration trials fell in each bin of probability |
    """

    arrays: Arrays

    @classmethod
    def fit(cls, task: ExplainableTask) -> tuple[Self, dict[Method, Reliability]]:
        """Three separate sets of trials fit it, calibrate it and test it."""
        rng = np.random.default_rng(_SEED)
        train, calibration, test = (run_trials(task, count, rng) for count in task.trials)
        pairs, pair_of_trial = np.unique(_pair_ids(train.keys, train.options), return_inverse=True)
        inputs = train.inputs[train.reached]
        arrays = {
            "pairs": pairs,
            "visits": np.bincount(pair_of_trial),
            "successes": np.bincount(pair_of_trial, weights=train.outcomes),
            "base_rate": np.array(np.clip(train.outcomes.mean(), 0.001, 0.999)),
            "centre": inputs.mean(axis=0),
            "scale": 1 / np.maximum(inputs.std(axis=0), 0.2),
        }
        if task.final_reward is not None:
            arrays["final_reward"] = np.array(task.final_reward or max(train.scores.max(), 1e-9))
        inputs -= arrays["centre"]
        inputs *= arrays["scale"]
        for name in _ENSEMBLE:
            arrays |= methods.fit_success_network(train, inputs, name, rng)

        estimator = cls(arrays)
        estimator._calibrate(calibration)
        return estimator, estimator._evaluate(test, task)

    def estimate(self, keys: Array, options: Array, scores: Array, inputs: Array) -> Estimates:
        """Estimate by every method that applies.

        Args:
            keys: (states,), as in `StateBatch`.
            options: (states,), the option taken in each.
            scores: (states,), the agent's score for that option.
            inputs: (states, inputs), from `ExplainableTask.inputs`.
        """
        raw = self._uncalibrated(keys, options, scores, inputs)
        calibrated = expit(raw.features @ self.arrays["blend"])
        bin_trials = self.arrays["bin_trials"][methods.bin_of(calibrated)] + 1
        sampling_variance = (calibrated * (1 - calibrated) + 1 / bin_trials) / bin_trials
        return Estimates(
            probs=raw.probs | {"calibrated": calibrated},
            margins=Z * np.sqrt(raw.ensemble_variance + sampling_variance),
            visits=raw.visits,
            state_visits=self._state_visits(keys),
        )

    def _uncalibrated(self, keys: Array, options: Array, scores: Array, inputs: Array) -> _Uncalibrated:
        arrays = self.arrays
        visits, successes = self._pair_counts(keys, options)
        standardised = (inputs - arrays["centre"]) * arrays["scale"]
        logits = np.array([methods.logits(arrays, name, standardised) for name in _ENSEMBLE])
        mean_logits = logits.mean(axis=0)
        probs: dict[Method, Array] = {
            "memory": successes / np.where(visits, visits, np.nan),
            "learning": expit(mean_logits),
        }
        smoothed_memory = (successes + _PRIOR_VISITS * arrays["base_rate"]) / (visits + _PRIOR_VISITS)
        features = [np.ones(len(keys)), mean_logits, probs["learning"], logit(smoothed_memory)]
        if "final_reward" in arrays:
            probs["introspection"] = methods.introspection(scores, float(arrays["final_reward"]))
            features.append(probs["introspection"])
        ensemble_variance = expit(logits).var(axis=0, ddof=1)
        return _Uncalibrated(probs, np.column_stack(features), ensemble_variance, visits)

    def _pair_counts(self, keys: Array, options: Array) -> tuple[Array, Array]:
        """The visits and successes of each state and option."""
        known = self.arrays["pairs"]
        pairs = _pair_ids(keys, options)
        rows = np.minimum(np.searchsorted(known, pairs), len(known) - 1)
        found = known[rows] == pairs
        return self.arrays["visits"][rows] * found, self.arrays["successes"][rows] * found

    def _state_visits(self, keys: Array) -> Array:
        visits_before = np.r_[0, np.cumsum(self.arrays["visits"])]
        starts = np.searchsorted(self.arrays["pairs"], _pair_ids(keys, 0))
        ends = np.searchsorted(self.arrays["pairs"], _pair_ids(keys + 1, 0))
        return np.asarray(visits_before[ends] - visits_before[starts])

    def _calibrate(self, trials: Trials) -> None:
        features = self._uncalibrated(
            trials.keys, trials.options, trials.scores, trials.inputs[:, 0]
        ).features
        self.arrays["blend"] = methods.logistic_fit(features, trials.outcomes)
        bins = methods.bin_of(expit(features @ self.arrays["blend"]))
        self.arrays["bin_trials"] = np.bincount(bins, minlength=methods.BINS)

    def _evaluate(self, trials: Trials, task: ExplainableTask) -> dict[Method, Reliability]:
        estimates = self.estimate(trials.keys, trials.options, trials.scores, trials.inputs[:, 0])
        base_rate = float(self.arrays["base_rate"])
        report = dict.fromkeys(METHODS, Reliability(note=NO_Q))
        for method, probs in estimates.probs.items():
            report[method] = methods.reliability(np.nan_to_num(probs, nan=base_rate), trials.outcomes)
        untried = np.isnan(estimates.probs["memory"]).mean()
        report["memory"].note = f"{untried:.1%} of these had no past trial, and count as the base rate"
        if task.final_reward == 0:
            report["introspection"].note = NO_FINAL_REWARD
        return report
