"""How a run's paper recipe differs from the paper's method. Sizes and budgets do not count."""

from operator import attrgetter

from gw_jax.settings.config import Config, Recipe

_OF_EVERY_ROW = {
    "repeats": "no question is repeated",
    "calibrated": "answer models are calibrated",
    "ensemble": "{} networks are averaged",
    "bank.size": "the bank has {} questions",
}
_OF_A_CHOSEN_BANK = {
    "bank.order": "the bank is chosen by {}",
    "bank.max_agreement": "countQ allows an agreement of {}",
}
_OF_IMITATION = {
    "network": "the policy's network is a {}",
    "dagger.teacher": "the teacher is {}",
    "dagger.lesson": "the teacher's {} are imitated",
    "dagger.rounds": "imitated games have {} rounds",
    "dagger.expert_decay": "the expert's share of the moves decays by {}",
}
_OF_THE_POLICY = {
    "progressive": "one policy plays every T",
    "reinforce.anytime": "the policy's reward is the mean success over rounds",
    "reinforce.entropy": "the policy's entropy weight is {}",
}


def departures(config: Config) -> list[str]:
    """Each in a few words, to be shown wherever that recipe's rows are."""
    if "paper" not in config.recipes:
        return []
    recipe, phrases = config.paper, dict(_OF_EVERY_ROW)
    if not config.questions:
        phrases |= _OF_A_CHOSEN_BANK
    if recipe.imitates:
        phrases |= _OF_IMITATION
    if "policy" in recipe.questioners:
        phrases |= _OF_THE_POLICY
    unlike = [
        phrase.format(value)
        for name, phrase in phrases.items()
        if (value := attrgetter(name)(recipe)) != attrgetter(name)(Recipe())
    ]
    if config.questions:
        unlike.append("the questions are the user's own")
    if "dagger.teacher" in phrases and not recipe.dagger.iterations * recipe.dagger.steps:
        unlike.append("nothing is imitated")
    if "progressive" in phrases and not (recipe.reinforce.steps and recipe.progressive_steps):
        unlike.append("REINFORCE is left out for some or all T")
    return unlike
