"""Two collectors on one store, with an identity provider."""

import contextlib
import json
import re
import subprocess
from http.cookies import SimpleCookie
from urllib.parse import urlencode, urlsplit

from samples.processes import BIN, Machine, free_port, request
from samples.provider import CLIENT_ID, CLIENT_SECRET, Provider

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Company(contextlib.ExitStack):
    def __init__(self, folder, store=None):
        super().__init__()
        # The provider sends every browser back to the first collector, whichever it set out from.
        self.folder, address = folder, f"127.0.0.1:{free_port()}"
        self.provider = self.enter_context(contextlib.closing(Provider(f"http://{address}/signin/callback")))
        self.central = self.enter_context(Machine(folder / "central", store))
        self.operator = self.central.token("operator", "admin")
        self.central.configure(
            public_url=f"http://{address}",
            sso_issuer=self.provider.issuer,
            sso_client_id=CLIENT_ID,
            sso_client_secret=CLIENT_SECRET,
            sso_roles={
                "admin": ["it", "email:Boss@corp.example"],
                "reader": ["security"],
                "member": ["staff", "domain:corp.example"],
            },
            sso_teams={"shop": {"members": ["shop"], "leads": ["shop-leads"]}, "rag": {"members": ["rag"]}},
        )
        self.one, self.two = self.central.serve(http=address), self.central.serve()

    def settle(self):
        self.one.token = self.operator
        self.one.settle()
        self.one.token = None

    def laptop(self, name):
        return self.enter_context(Machine(self.folder / name))

    def begin_login(self, laptop, program="asz-agent", address=None):
        """Returns the process, and the address and the code that it shows."""
        command = [BIN / program, "login", address or self.two.grpc]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = self.enter_context(subprocess.Popen(command, cwd=laptop.home, env=laptop.env, **options))
        self.callback(process.kill)
        shown = process.stdout.readline() + process.stdout.readline()
        return process, *re.search(r"(http\S+).*code (\S+)", shown, re.DOTALL).groups()


class Visitor:
    """A browser with no pages: it keeps cookies, and says where its requests come from."""

    def __init__(self, company):
        self._company, self.cookies = company, {}

    def request(self, path, method="GET", fields=None, server=None, headers=None, **query):
        server = server or self._company.two
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        body = urlencode(fields) if headers == FORM else fields and json.dumps(fields)
        reply = server.request(path, method, body, {"Cookie": cookie, "Origin": server.url} | (headers or {}), **query)
        for line in reply.headers.get_all("Set-Cookie") or ():
            self.cookies |= {name: it.value for name, it in SimpleCookie(line).items()}
        return reply

    def get(self, path, **query):
        reply = self.request(path, **query)
        assert reply.status == 200, reply.body
        return reply.json()

    def sign_in(self, subject, target="/", altering=lambda address: address):
        sent = urlsplit(altering(self.request("/signin/provider", next=target).headers["Location"]))
        answer = request(sent.netloc, "POST", f"{sent.path}?{sent.query}", f"sub={subject}", FORM)
        back = urlsplit(answer.headers["Location"])
        return self.request(f"{back.path}?{back.query}", server=self._company.one)

    def titles(self):
        return {it["title"] for it in self.get("/api/sessions")["sessions"]}
