"""Rewrites that repair a finding and leave the prompt's text as it is."""

from promptlint.fixes.plan import Fixes, plan_fixes, with_fixable, without_repairs

__all__ = ["Fixes", "plan_fixes", "with_fixable", "without_repairs"]
