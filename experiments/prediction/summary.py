"""What a user must know of a folder's answers, in a few lines."""

from collections import Counter
from typing import NamedTuple

from datamodules.cohort.studies import Status
from experiments.prediction.outcome import Outcome
from experiments.reporting.overlay import verdict

_TOLERATED_SHARE = 0.1
_DOUBTS = {
    Status.SINGLE_VIEW: "from a single view",
    Status.PARTIAL: "without one of their images",
    Status.VIEW_IN_DOUBT: "with a view in doubt",
    Status.SEVERAL_WRISTS: "with several wrists in an image",
}


class Summary(NamedTuple):
    alerts: list[str]  # to be read first
    counts: str
    notes: list[str]


def summarize(outcomes: list[Outcome], notes: list[str]) -> Summary:
    decisions = [outcome.answer.decision for outcome in outcomes]
    counts = (
        f"Studies: {len(outcomes)}. Fracture suspected: {decisions.count(True)}. "
        f"No fracture found: {decisions.count(False)}. Not assessed: {decisions.count(None)}."
    )
    if len(outcomes) == 1:
        answer = outcomes[0].answer
        counts += f"\n{verdict(answer)}. Status: {answer.status}. {answer.reason}".rstrip()
    statuses = Counter(outcome.answer.status for outcome in outcomes)
    own = []
    if doubts := [f"{statuses[s]} {words}" for s, words in _DOUBTS.items() if statuses[s]]:
        own.append(f"Of the assessed studies: {', '.join(doubts)}.")
    if seen := sum(outcome.seen for outcome in outcomes):
        own.append(f"Studies that the model learnt from, so their answers are optimistic: {seen}.")
    return Summary(_alerts(outcomes), counts, [*own, *notes])


def _alerts(outcomes: list[Outcome]) -> list[str]:
    affected = [outcome for outcome in outcomes if outcome.causes]
    if len(affected) <= _TOLERATED_SHARE * len(outcomes):
        return []
    refused = sum(outcome.answer.decision is None for outcome in affected)
    causes = Counter(cause for outcome in affected for cause in outcome.causes)
    cause, count = causes.most_common(1)[0]
    return [
        f"WARNING: {len(affected)} of {len(outcomes)} studies were not assessed ({refused}) or "
        f"lost a view ({len(affected) - refused}). The main reason, in {count}: {cause}."
    ]
