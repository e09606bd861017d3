"""The demo: a shop, people and a policy, kept apart from any real site."""

import os
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from agentweb.llm.connect import OFFLINE, choose_model
from agentweb.project.environment import data_directory, generated_secret
from agentweb.toolkit.modules import bundled

# Name, groups, and what the person is there to do.
ACCOUNTS = [
    ("agent", ["support"], "chats, and asks for refunds and e-mails"),
    ("approver", ["approvers"], "approves or rejects them"),
    ("finance1", ["finance"], "refunds over $500 need both people in finance"),
    ("finance2", ["finance"], ""),
    ("admin", ["support", "approvers"], "sees the audit history, permissions and the shop"),
]
POLICY = """
[[grant]]
group = "support"
scope = "*"
can = "use"

[[grant]]
group = "approvers"
scope = "*"
can = "approve"

[[grant]]
group = "finance"
scope = "refund_order"
can = "approve"

[[rule]]
name = "Large refunds"
scope = "refund_order"
when = { field = "amount", op = ">", value = 500, sum_over = "24h" }
approvers = "finance"
count = 2
"""
OF_A_REAL_SITE = (
    "DATABASE_URL",
    "REDIS_URL",
    "AGENTWEB_URL",
    "AGENTWEB_SECRET_KEY",
    "AGENTWEB_AUDIT_KEY",
    "AGENTWEB_NOTIFY_URLS",
    "AGENTWEB_OIDC_",
)


def enter_demo() -> None:
    """Set the environment, before Django reads it."""
    for name in [name for name in os.environ if name.startswith(OF_A_REAL_SITE)]:
        del os.environ[name]
    try:
        model = choose_model(os.environ.get("AGENTWEB_MODEL", ""), os.environ, default=OFFLINE)
    except ValueError as error:
        raise ImproperlyConfigured(str(error)) from None
    os.environ.update(
        DJANGO_SETTINGS_MODULE="agentweb.project.settings",
        AGENTWEB_DATA_DIR=str(data_directory() / "demo"),
        AGENTWEB_DEMO="true",
        AGENTWEB_MODEL=model,
        AGENTWEB_TOOLS=f"tools.shop,{os.environ.get('AGENTWEB_TOOLS', '')}",
    )


def furnish(data_dir: Path) -> str:
    """Fill a new demo, and leave a used one as it is. Returns the accounts' password."""
    from importlib import import_module

    from django.contrib.auth import get_user_model
    from django.contrib.auth.hashers import make_password
    from django.db import transaction

    from agentweb.actions.accounts import add_user
    from agentweb.actions.policy_file import apply_policy

    password = generated_secret(data_dir / "password", length=9)
    users = get_user_model().objects
    with transaction.atomic():
        if not users.exists():
            for name, groups, _ in ACCOUNTS:
                add_user(name, password=None, groups=groups, admin=name == "admin", actor=None)
            # Hashed once, since each hash takes a good part of a second.
            users.update(password=make_password(password))
            import_module(bundled("shop.seed")).seed()
            apply_policy(POLICY, actor=None)
    return password
