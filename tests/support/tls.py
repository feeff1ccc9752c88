"""A collector that speaks TLS with a certificate from a private authority."""

import ssl

import trustme


def serve_with_tls(central):
    """The server asks with a read token. It also has an `ingest_token`, and the authority's file as `ca`."""
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(context)
    authority.cert_pem.write_to_path(central.home / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(central.home / "own.pem")
    ingest, reader = central.token("ada", "ingest"), central.token("reader", "read")
    server = central.serve("--tls-cert", "own.pem", "--tls-key", "own.pem", tls=context, token=reader)
    server.ingest_token, server.ca = ingest, central.home / "ca.pem"
    return server
