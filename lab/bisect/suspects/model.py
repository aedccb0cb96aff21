"""What a search for suspects finds."""

from typing import Literal

from lab.case.fields import Model
from lab.case.model import Signature


class Lead(Model):
    """A commit that may have made the change, and the reason to think so."""

    commit: str
    evidence: Literal["ranked", "undone", "applied"] = "ranked"
    detail: str = "It changes code that the script runs, or that its failure names."
    changes_outcome: bool = False  # whether the script ends in any other way with its Python


class Leads(Model):
    """The result of a search for suspects, as a bisect's journal keeps it."""

    suspects: tuple[Lead, ...] = ()  # likeliest first
    signature: Signature | None = None  # the failure that was looked for
    failing_tests: tuple[str, ...] | None = None
    # Whether the signature was given, or seen on the wheel that has the bad end's own code.
    is_signature_sure: bool = False
    hosts: tuple[str, ...] = ()  # the commits that the script was run on

    @property
    def tested(self) -> Lead | None:
        """Return the suspect whose Python alone makes the change, or None."""
        return next((lead for lead in self.suspects if lead.evidence != "ranked"), None)
