"""People who use a running site through its HTTP API."""

import json
import time

import httpx2

PASSWORD = "a password for tests"
# Loading the system's certificates for each client would take longer than most tests.
_http = httpx2.Client(timeout=30, trust_env=False, limits=httpx2.Limits(max_connections=200))


def until(condition, what="the condition", seconds=20):
    """Wait for `condition()` to give something true, and return that."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return found


class Person:
    def __init__(self, url, token, user=None):
        self.url, self.token, self.user = url, token, user

    def request(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        return _http.request(method, f"{self.url}/api/{path}", headers=headers, **options)

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, **body):
        return self.request("POST", path, content=json.dumps(body))

    def chat(self, **body):
        return Chat(self, _ok(self.post("conversations", **body))["id"])

    def calls(self, state):
        return _ok(self.get(f"tool-calls?state={state}"))["items"]

    def call(self, call):
        return _ok(self.get(f"tool-calls/{call['id']}"))

    def wait_for(self, call, state):
        """The call, once it is in that state."""
        return until(lambda: (now := self.call(call))["state"] == state and now, f"a {state} call")

    def attempt(self, verb, call, **body):
        """The response to a decision on the revision that `call` shows, whatever its status."""
        revision = {} if verb in ("withdraw", "settle") else {"revision": call["revision"]}
        return self.post(f"tool-calls/{call['id']}/{verb}", **revision | body)

    def approve(self, call):
        return _ok(self.attempt("approve", call))

    def reject(self, call, reason="No"):
        return _ok(self.attempt("reject", call, reason=reason))

    def edit(self, call, **changed):
        return _ok(self.attempt("edit", call, arguments=call["arguments"] | changed))

    def accept(self, call):
        return _ok(self.attempt("accept", call))

    def withdraw(self, call):
        return _ok(self.attempt("withdraw", call))

    def settle(self, call, outcome, note=""):
        return _ok(self.attempt("settle", call, outcome=outcome, note=note))


class Chat:
    def __init__(self, owner, id):
        self.owner, self.id = owner, id

    def post(self, text, **body):
        """Send a message without waiting, and return the response."""
        return self.owner.post(f"conversations/{self.id}/messages", text=text, **body)

    def send(self, text="Hello"):
        """Send a message, and wait until the model has nothing more to do."""
        _ok(self.post(text))
        return self.settled()

    def stop(self):
        _ok(self.owner.post(f"conversations/{self.id}/stop"))

    def retry(self):
        _ok(self.owner.post(f"conversations/{self.id}/retry"))
        return self.settled()

    def read(self):
        return _ok(self.owner.get(f"conversations/{self.id}"))

    def settled(self):
        return until(lambda: (now := self.read())["status"] != "working" and now, "the turn's end")

    def calls(self):
        return self.settled()["tool_calls"]

    def states(self):
        return [call["state"] for call in self.calls()]

    def requests(self):
        return [call for call in self.calls() if call["state"] == "pending"]

    def only_request(self):
        [request] = self.requests()
        return request

    def texts(self, role):
        return [each["text"] for each in self.settled()["messages"] if each["role"] == role]

    def last_answer(self):
        return self.texts("assistant")[-1]

    def last_notice(self):
        return self.texts("notice")[-1]


def _ok(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json()
