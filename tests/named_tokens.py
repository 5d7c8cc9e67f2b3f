"""Entries for `auth.tokens`."""

import hashlib
from typing import Any


def named_token(name: str, role: str, *projects: str) -> dict[str, Any]:
    """The token itself is `NAME-ROLE`."""
    digest = hashlib.sha256(f"{name}-{role}".encode()).hexdigest()
    entry = {"name": name, "role": role, "sha256": digest}
    return {**entry, "projects": list(projects)} if projects else entry
