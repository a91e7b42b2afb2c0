"""What a run's answers cost, as far as that is known."""

from collections.abc import Collection

from paperscope.models.reply import Usage, total
from paperscope.models.settings import ModelFlags
from paperscope.models.spending.ledger import at_price
from paperscope.models.transcript import MAIN_ROLE
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.manifest import Manifest
from paperscope.runs.store.records import AttemptKey


def usages_of(manifest: Manifest, answers: Collection[Answered]) -> dict[AttemptKey, Usage]:
    """Of each answer, with all that it cost."""
    encoder_price = manifest.config.get("encoder_price")
    encoder_rates = None if encoder_price is None else (encoder_price, 0)
    unseen = None if has_unseen_costs(manifest, answers) else 0

    def usage(answered: Answered) -> Usage:
        by_role = [answered.usage] if manifest.system.web_search else usage_by_role(manifest, answered).values()
        costs = at_price(answered.embedded, encoder_rates).cost, answered.reported_cost or 0, unseen
        return total((*by_role, *(Usage(cost=cost) for cost in costs if cost != 0)))

    return {answered.key: usage(answered) for answered in answers}


def usage_by_role(manifest: Manifest, answered: Answered) -> dict[str, Usage]:
    """At the prices in the run's flags, which may be newer than the answer."""

    def priced(role: str, usage: Usage) -> Usage:
        has_its_own_model = role in manifest.system.roles
        price = (
            manifest.config.get("role", {}).get(f"{role}.price") if has_its_own_model else manifest.config.get("price")
        )
        return at_price(usage, ModelFlags(price=price).price if price else None)

    return {role: priced(role, usage) for role, usage in (answered.roles or {MAIN_ROLE: answered.usage}).items()}


def has_unseen_costs(manifest: Manifest, answers: Collection[Answered]) -> bool:
    """A user's code called a service of its own, or answered with no call that we saw, and left a cost unreported."""
    if any(answered.part_used_other_service for answered in answers):
        return True
    unreported = [answered for answered in answers if answered.reported_cost is None]
    if len(unreported) < len(answers):
        return any(answered.answer or answered.used_other_service for answered in unreported)
    if any(answered.used_other_service for answered in answers):
        return True
    return manifest.runs_users_code and any(answered.answer for answered in answers) and not made_calls(answers)


def made_calls(answers: Collection[Answered]) -> bool:
    return any(answered.usage.calls or answered.usage.cost for answered in answers)
