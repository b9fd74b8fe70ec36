"""The model card: what a bundle says of its origin. It holds no name and no path."""

from dataclasses import dataclass

from lightning_modules.evaluation.thresholds import HeldOut, Rate

PURPOSE = "Research software, not a medical device. Not for diagnosis."
SYNTHETIC = "Trained on SYNTHETIC data: its answers say nothing about patients."


@dataclass(frozen=True)
class Card:
    synthetic: bool
    recipe: str = ""
    cohort_hash: str = ""
    folds: tuple[int, ...] = ()
    studies: int = 0  # that trained it, or set its thresholds
    fractured: int = 0
    target_sensitivity: float | None = None
    held_out: HeldOut | None = None  # the answers that the threshold comes from
    notes: tuple[str, ...] = ()  # what users must know of this model in particular


def card_text(card: Card, threshold: float, calibrated: bool, has_finder: bool) -> list[str]:
    """The card in sentences, for people."""
    lines = [PURPOSE, *card.notes]
    if card.synthetic:
        lines.append(SYNTHETIC)
    if not has_finder:
        lines.append(
            "It has no wrist finder: images must lie, and be scaled, as those in training."
        )
    if card.held_out is None:
        return [*lines, f"Threshold: {threshold:.3g}. Probabilities are NOT calibrated."]
    ensemble = len(card.folds) > 1
    folds = ", ".join(map(str, card.folds))
    if card.folds:
        lines.append(
            f"recipe={card.recipe}, {'an ensemble of the folds' if ensemble else 'fold'} {folds}, "
            f"from {card.studies} studies ({card.fractured} fractured) of cohort "
            f"{card.cohort_hash[:12]}."
        )
    if ensemble:
        lines.append("It has seen its whole cohort, so it is for new data only.")
    lines.append(
        "Probabilities are calibrated for the validation studies' share of fractures."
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
