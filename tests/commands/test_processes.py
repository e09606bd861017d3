from tests.support.people import PASSWORD
from tests.support.site import Site

POLICY = '[[grant]]\ngroup = "财务"\nscope = "*"\ncan = "approve"\n'


def test_the_commands_work_as_processes_whatever_the_consoles_encoding():
    with Site(env={"PYTHONIOENCODING": "cp1252"}) as site:
        site.command("adduser", "fran", input=f"{PASSWORD}\n")
        site.command("policy", "apply", "-", input=POLICY)
        assert site.command("policy", "export").stdout == POLICY
        assert "intact" in site.command("audit", "verify").stdout

        failed = site.command("audit", "verify", env={"AGENTWEB_AUDIT_KEY": "other"}, check=False)

    assert failed.returncode == 1
    assert failed.stderr.startswith("CommandError: Entry 1 does not match: the key is wrong")
