"""The model card: what a bundle says of its origin. It holds no name and no path."""

from dataclasses import dataclass

from lightning_modules.evaluation.thresholds import HeldOut, Rate

PURPOSE = "Research software, not a medical device. Not for diagnosis."


@dataclass(frozen=True)
class Card:
    """Only `synthetic` is known of a bundle in format 1."""

    synthetic: bool
    recipe: str = ""
    cohort_hash: str = ""
    folds: tuple[int, ...] = ()
    studies: int = 0  # that trained it, or set its thresholds
    fractured: int = 0
    target_sensitivity: float | None = None
    held_out: HeldOut | None = None  # the answers that the threshold comes from


def card_text(card: Card, threshold: float, calibrated: bool) -> list[str]:
    """The card in sentences, for people."""
    lines = [PURPOSE]
    if card.synthetic:
        lines.append("Trained on SYNTHETIC data: its answers say nothing about patients.")
    if card.held_out is None:
        return [
            *lines,
            f"Threshold: {threshold:.3g}. This model is in format 1: its probabilities are not "
            "calibrated, and it does not refuse unfamiliar pictures. Train it again for both.",
        ]
    ensemble = len(card.folds) > 1
    folds = ", ".join(map(str, card.folds))
    lines.append(
        f"recipe={card.recipe}, {'an ensemble of the folds' if ensemble else 'fold'} {folds}, from "
        f"{card.studies} studies ({card.fractured} fractured) of cohort {card.cohort_hash[:12]}."
    )
    if ensemble:
        lines.append("It has seen its whole cohort, so it is for new data only.")
    lines.append(
        "Probabilities are calibrated for that cohort's share of fractures."
        if calibrated
        else "Probabilities are NOT calibrated: the validation studies did not have both classes."
    )
    target = card.target_sensitivity
    aim = "the best Youden index" if target is None else f"a sensitivity of {target:g}"
    lines.append(
        f"Threshold: {threshold:.3g}, set for {aim} on the assessed "
        f"{'out-of-fold' if ensemble else 'validation'} studies. There, sensitivity is "
        f"{_with_interval(card.held_out.sensitivity(threshold))} and specificity "
        f"{_with_interval(card.held_out.specificity(threshold))}. Expect less on new studies."
    )
    return lines


def _with_interval(rate: Rate | None) -> str:
    if rate is None:
        return "unknown"
    return f"{rate.value:.2f} (95% interval {rate.low:.2f}–{rate.high:.2f}, n = {rate.studies})"
