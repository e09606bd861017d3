import re

from tests.support.people import Person, until
from tests.support.site import Site

OWN_TOOL = '''
from agentweb import tool

@tool(effect="read", domain="mine")
def my_tool() -> str:
    """Say hello."""
'''
TOKENS = """
import sys
from django.contrib.auth.models import User
from agentweb.actions.accounts import create_token

assert User.objects.get(username="agent").check_password(sys.argv[1])
for name in ("agent", "approver", "finance1", "finance2"):
    print(create_token(User.objects.get(username=name), name="tests", actor=None))
"""


def password_of(demo):
    return re.search(r"Password: (\S+)", demo.output)[1]


def test_the_demo_tells_its_story_apart_from_any_real_site():
    with Site(tools=OWN_TOOL, env={"DATABASE_URL": None, "REDIS_URL": None}) as site:
        real = {"DATABASE_URL": "unusable", "REDIS_URL": "unusable", "AGENTWEB_URL": "unusable"}
        real |= {"AGENTWEB_MODEL": None, "AGENTWEB_TOOLS": "site_tools"}
        untouched = (site.data_dir / "db.sqlite3").read_bytes()
        demo = site.serve(command="demo", env=real)
        assert "offline" in demo.output
        inside = {"AGENTWEB_DATA_DIR": site.data_dir / "demo", "AGENTWEB_SECRET_KEY": None}
        tokens = site.python(TOKENS, password_of(demo), env=inside).split()
        agent, approver, *finance = (Person(site.url, token) for token in tokens)

        chat = agent.chat()
        chat.send("Refund $20 on order 12345 and email the customer")
        refund, mail = (approver.approve(request) for request in chat.requests())
        approver.wait_for(refund, "succeeded")
        assert "No mail server" in approver.wait_for(mail, "succeeded")["result"]

        chat.send("Refund $600 on order 12347")
        large = until(chat.requests)[0]
        assert approver.attempt("approve", large).status_code == 403
        assert finance[0].approve(large)["state"] == "pending"
        agent.wait_for(finance[1].approve(large), "succeeded")

        assert demo.terminate() == 0
        (site.directory / "mine.toml").write_text(
            '[[grant]]\nuser="agent"\nscope="my_tool"\ncan="use"'
        )
        site.command("policy", "apply", "mine.toml", env=inside)
        assert password_of(site.serve(command="demo", env=real)) == password_of(demo)
        assert "finance" not in site.command("policy", "export", env=inside).stdout
        assert (site.data_dir / "db.sqlite3").read_bytes() == untouched
