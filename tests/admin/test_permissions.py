import re

import pytest
from django.contrib.auth.models import Permission
from django.test import Client

from agentweb.models import AuditEntry, Call, Grant, Step, ToolEntry
from tests.support.model import calls, says

SECRET = "<i>confidential</i>"
# Each page, with the permission that opens it.
PAGES = {
    "view_auditentry": [
        *("auditentry/", "auditentry/1/change/", "auditentry/call/{call}/"),
        *("auditentry/export.csv", "auditentry/export.jsonl"),
    ],
    "view_grant": ["grant/", "grant/grid/", "grant/cell/?user={user}&tool=pay"],
    "view_tally": ["tally/", "tally/tokens/"],
    "view_toolentry": [
        *("toolentry/", "toolentry/admission/", "toolentry/{tool}/change/"),
        *("toolentry/{tool}/versions/", "toolentry/{tool}/retire/"),
    ],
    "view_step": ["step/", "step/{step}/change/"],
    "read_transcripts": ["conversation/", "conversation/{chat}/change/"],
}


@pytest.fixture
def ids(tools, model, chat):
    model.script(calls("balance", account="1"), says(f"It is {SECRET}"))
    chat.send(SECRET)
    tool, step = ToolEntry.objects.get(name="pay"), Step.objects.first()
    user, call = chat.owner.user, Call.objects.get()
    return {"call": call.pk, "user": user.pk, "tool": tool.pk, "step": step.pk, "chat": chat.id}


def test_each_page_opens_with_its_own_permission_and_with_no_other(staff, ids):
    for permission, pages in PAGES.items():
        holder, other = staff(permission), staff(*PAGES.keys() - {permission})
        for page in (page.format(**ids) for page in pages):
            assert (holder.get(page).status_code, other.get(page).status_code) == (200, 403), page


def test_someone_who_may_only_view_changes_nothing(staff, ids):
    viewer, before = staff(*PAGES), AuditEntry.objects.count()
    data = {"can": "use", "right_tool": "pay", "version": "1", "effect": "read"}

    for page in (
        *("grant/cell/?user={user}&tool=pay", "step/{step}/change/", "toolentry/sync/"),
        *(f"toolentry/{{tool}}/{rest}/" for rest in ("change", "versions", "retire", "admit")),
    ):
        assert viewer.post(page.format(**ids), data).status_code == 403, page
    assert AuditEntry.objects.count() == before


def test_only_the_permission_to_read_transcripts_shows_message_text(staff, boss, ids):
    others = Permission.objects.exclude(codename="read_transcripts")
    nearly_all = staff(*others.values_list("codename", flat=True))
    pages = [page.format(**ids) for pages in PAGES.values() for page in pages]
    pages += [f"conversation/{ids['chat']}/{rest}/" for rest in ("history", "delete")]
    pages += [f"/admin/auth/user/{ids['user']}/delete/", "auditentry/?q=account"]

    for page in pages:
        assert b"confidential" not in nearly_all.get(page, follow=True).getvalue(), page
    for page in ("step/", f"step/{ids['step']}/change/", f"conversation/{ids['chat']}/change/"):
        assert "&lt;i&gt;confidential" in boss.html(page) and SECRET not in boss.html(page)


def test_the_index_lists_only_pages_that_open(staff, boss, tools):
    def links(person):
        return set(re.findall(r'<a href="(/admin/\w[^"]*)"', person.html("/admin/")))

    assert links(staff("view_tally")) == {f"/admin/agentweb/tally/{end}" for end in ("", "tokens/")}
    assert len(links(boss)) > 15
    assert {boss.get(link).status_code for link in links(boss)} == {200}


def test_the_index_says_what_a_new_site_lacks_until_it_is_set_up(boss, staff, tools, model):
    assert "Without a grant nobody has any" in boss.read("/admin/")

    Grant.objects.create(user=boss.user, scope="*", can="use")
    Grant.objects.create(user=staff().user, scope="*", can="approve")

    assert "What to do next" not in boss.read("/admin/")


def test_visitors_sign_in_on_the_sites_own_page_and_only_staff_get_in(agent):
    client = Client()
    assert client.get("/admin/", follow=True).resolver_match.view_name == "agentweb:sign_in"

    client.force_login(agent.user)

    assert client.get("/admin/", follow=True).status_code == 403
