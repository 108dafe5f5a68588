"""A client of the HTTP API."""

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPMessage
from typing import NamedTuple
from urllib.parse import urlencode

from tests.support.daemon import message

TOKEN = "token-of-the-admin"
CHECK_TOKEN = "token-that-only-checks"


def web_settings():
    return {"token": TOKEN, "check_token": CHECK_TOKEN}


class Answer(NamedTuple):
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Api:
    def __init__(self, spamd):
        self.spamd = spamd
        self.port = spamd.port("http")
        self.url = f"http://127.0.0.1:{self.port}/"

    def ask(self, method, target, body=None, token=TOKEN, headers=None):
        given = {"Authorization": f"Bearer {token}"} if token is not None else {}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, target, body, given | (headers or {}))
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, route, **query):
        return self._ok(self.ask("GET", f"/v1/{route}?{urlencode(query)}"))

    def post(self, route, body=None, **query):
        return self._ok(self.ask("POST", f"/v1/{route}?{urlencode(query)}", body))

    def train(self, each=30):
        """After this, `message(label, n)` gets its label for any n."""
        for number in range(each):
            for label in ("spam", "ham"):
                self.post("learn", message(label, -number - 1), label=label)
        return self

    @staticmethod
    def _ok(answer):
        assert answer.status == 200, answer.body
        return answer.json
