"""A `# promptlint: ignore[...]` comment silences nothing."""

from promptlint.rule import Rule

# It is about comments, not requests, so it has no check: the run reports it once it has applied the suppressions.
RULE = Rule("unused-suppression", rank=140, module=__name__)
