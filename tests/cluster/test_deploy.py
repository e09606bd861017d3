"""Runs the files in docs/deploy, with only their paths and ports changed."""

import re
import shlex
import ssl
import sys

import httpx2

from tests.support.local_http import free_port
from tests.support.people import PASSWORD, until
from tests.support.services import is_listening, program
from tests.support.site import ROOT, Process, frame_with, open_socket

NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    include agentweb.conf;
}
"""


def install(site, name, changes, target=None):
    text = (ROOT / "docs/deploy" / name).read_text()
    for old, new in changes.items():
        text = text.replace(old, str(new))
    path = site.directory / (target or name)
    path.write_text(text)
    return path


def start_unit(site, name, port=None):
    unit = install(site, name, {"/opt/agentweb/venv": sys.prefix, "8000": site.port})
    assert site.run(program("systemd-analyze"), "verify", unit).stderr.count(unit.stem) == 0
    command = re.search(r"^ExecStart=(.*)", unit.read_text(), re.M)[1]
    return Process(shlex.split(command), site, port=port)


def start_nginx(site, port):
    certificate = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    files = ["-keyout", "key.pem", "-out", "certificate.pem"]
    site.run(program("openssl"), "req", *certificate, *files)
    changes = {
        "listen 80;": f"listen 127.0.0.1:{free_port()};",
        "listen 443 ": f"listen 127.0.0.1:{port} ",
        ":8000;": f":{site.port};",
        "/etc/agentweb": site.directory,
    }
    install(site, "nginx.conf", changes, "agentweb.conf")
    (site.directory / "nginx.conf").write_text(NGINX)
    Process([program("nginx"), "-e", "stderr", "-p", site.directory, "-c", "nginx.conf"], site)
    until(lambda: is_listening(port), "nginx")
    return ssl.create_default_context(cafile=site.directory / "certificate.pem")


def test_the_units_serve_pages_and_sockets_through_nginx_over_https(new_site):
    port = free_port()
    public = f"https://localhost:{port}"
    with new_site(AGENTWEB_URL=public) as site:
        server = start_unit(site, "agentweb.service", site.port)
        worker = start_unit(site, "agentweb-worker@.service")
        agent, _ = site.people(agent={"use": "*"}, approver={"approve": "*", "password": True})
        trust = start_nginx(site, port)
        server.ready(), worker.ready()

        with httpx2.Client(base_url=public, verify=trust, trust_env=False, timeout=30) as browser:
            page = browser.get("/sign-in")
            assert "max-age=" in page.headers["Strict-Transport-Security"]
            form = {"username": "approver", "password": PASSWORD}
            form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
            signed_in = browser.post("/sign-in", data=form, headers={"Origin": public})
            assert signed_in.status_code == 302
            assert all(cookie.secure for cookie in browser.cookies.jar)

            cookie = f"sessionid={browser.cookies['sessionid']}"
            with open_socket(f"{public}/ws/approvals", cookie, ssl=trust) as dashboard:
                api = {"headers": {"Authorization": f"Bearer {agent.token}"}}
                chat = browser.post("/api/conversations", json={}, **api).json()["id"]
                browser.post(f"/api/conversations/{chat}/messages", json={"text": "Pay a"}, **api)
                frame_with(dashboard, count=1)

            plain = browser.get(f"{site.url}/approvals")
            assert plain.headers["Location"] == f"{public}/approvals"
            assert browser.get(f"{site.url}/healthz").status_code == 200
        assert (server.terminate(), worker.terminate()) == (0, 0)
