"""Exits with 0 when the collector in this container is ready."""

import os
import ssl
from urllib.request import HTTPSHandler, ProxyHandler, build_opener

scheme = "https" if os.environ.get("ASZ_TLS_CERT") else "http"
port = os.environ["ASZ_HTTP"].rpartition(":")[2]

# The certificate names the public host, not loopback.
context = ssl.create_default_context()
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
build_opener(ProxyHandler({}), HTTPSHandler(context=context)).open(f"{scheme}://127.0.0.1:{port}/readyz", timeout=4)
