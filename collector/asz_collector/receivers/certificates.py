"""Recognises the keys that HTTPS can use and gRPC cannot."""

import base64
import re

ADVICE = "use a certificate with an RSA, P-256 or P-384 key"

# How a certificate's public key begins, in DER.
_UNUSABLE = {
    "Ed25519": bytes.fromhex("302a300506032b6570"),
    "Ed448": bytes.fromhex("3043300506032b6571"),
    "P-521": bytes.fromhex("06072a8648ce3d020106052b81040023"),
}
_FIRST = re.compile(rb"-----BEGIN CERTIFICATE-----(.*?)-----END", re.DOTALL)


def unusable_key(chain: bytes) -> str | None:
    """The kind of the server's key, if gRPC's clients will not shake hands with it."""
    certificate = base64.b64decode(first[1]) if (first := _FIRST.search(chain)) else b""
    return next((kind for kind, beginning in _UNUSABLE.items() if beginning in certificate), None)
