"""A real OpenID provider on loopback, django-oauth-toolkit, which can be made to misbehave. It requires PKCE.

Django has one set of settings a process, so there is one provider at a time.
"""

import functools
import os
import tempfile
import threading
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import django
from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import include, path
from jwcrypto.jwk import JWK

from samples.processes import free_port

CLIENT_ID, CLIENT_SECRET = "asz", "known-to-both"
_FORM = '<form method="post"><label>Who are you? <input name="sub"></label><button>Continue</button></form>'

urlpatterns = []


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


class Provider:
    current = None

    def __init__(self, callback):
        _set_up()
        from oauth2_provider.models import Application

        Application.objects.all().delete()
        Application.objects.create(
            client_id=CLIENT_ID,
            client_secret=CLIENT_SECRET,
            hash_client_secret=False,
            redirect_uris=callback,
            client_type="confidential",
            authorization_grant_type="authorization-code",
            algorithm="RS256",
            skip_authorization=True,
        )
        Provider.current, self.people, self._port = self, {}, free_port()
        self.issuer = f"http://127.0.0.1:{self._port}"
        self.wrong_claims = {}  # They replace those of the next ID tokens, which get a good signature.
        self.has_wrong_signature = False
        self.userinfo_only = set()  # Claims that ID tokens leave out.
        self.start()

    def start(self):
        self._server = make_server("127.0.0.1", self._port, get_wsgi_application(), _Server, _Quiet)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, subject, address, *groups, verified=True, **more):
        """A claim that is given as None is not sent."""
        claims = {"sub": subject, "email": address, "email_verified": verified, "groups": groups} | more
        self.people[subject] = {name: value for name, value in claims.items() if value is not None}


@functools.cache
def _set_up():
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright leaves an event loop running in the tests' thread.
    folder = tempfile.TemporaryDirectory()
    apps = ("django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider")
    settings.configure(
        SECRET_KEY="for tests",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        INSTALLED_APPS=apps,
        MIGRATION_MODULES={app.rpartition(".")[2]: None for app in apps},
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder.name}/provider.db"}},
        LOGGING_CONFIG=None,  # So that its errors reach standard error.
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "PKCE_REQUIRED": True,
            "OIDC_RSA_PRIVATE_KEY": JWK.generate(kty="RSA", size=2048).export_to_pem(True, None).decode(),
            "SCOPES": dict.fromkeys(("openid", "email", "profile"), ""),
            "OAUTH2_VALIDATOR_CLASS": f"{__name__}.Validator",
        },
    )
    django.setup()
    call_command("migrate", run_syncdb=True, verbosity=0)
    from oauth2_provider.oauth2_validators import OAuth2Validator

    globals()["Validator"] = type("Validator", (_Claims, OAuth2Validator), {})
    urlpatterns.extend([path("authorize/", _authorize), path("", include("oauth2_provider.urls"))])
    return folder


class _Claims:
    oidc_claim_scope = None

    def get_additional_claims(self, request):
        return Provider.current.people[request.user.username]

    def get_id_token_dictionary(self, *arguments):
        claims, expiry = super().get_id_token_dictionary(*arguments)
        claims = {name: value for name, value in claims.items() if name not in Provider.current.userinfo_only}
        return claims | Provider.current.wrong_claims, expiry

    def finalize_id_token(self, id_token, *arguments):
        id_token.update(
            {key: Provider.current.wrong_claims[key] for key in id_token.keys() & Provider.current.wrong_claims}
        )
        token = super().finalize_id_token(id_token, *arguments)
        return (
            token[:-20] + token[-10:-2] + token[-20:-10] + token[-2:] if Provider.current.has_wrong_signature else token
        )


def _authorize(request):
    """In place of a password, it asks who you are."""
    from django.contrib.auth.models import User
    from oauth2_provider.views import AuthorizationView

    if request.method == "GET":
        return HttpResponse(_FORM)
    request.user, request.method = User.objects.get_or_create(username=request.POST["sub"])[0], "GET"
    return AuthorizationView.as_view()(request)
