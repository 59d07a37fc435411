"""Fusing the partials' own estimates: by the published linear rules, or by a user's."""
