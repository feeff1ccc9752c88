"""Exits with 0 when the collector in this container is ready, over HTTP and over gRPC."""

import os
import ssl
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

SECONDS = 4

http_address, grpc_address = (f"127.0.0.1:{os.environ[it].rpartition(':')[2]}" for it in ("ASZ_HTTP", "ASZ_GRPC"))
options = [("grpc.enable_http_proxy", 0)]

if certificate := os.environ.get("ASZ_TLS_CERT"):
    # The certificate is trusted by itself. It names the public host, not loopback.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certificate)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    connection = HTTPSConnection(http_address, timeout=SECONDS, context=context)
    connection.connect()
    described = connection.sock.getpeercert()
    names = [name for kind, name in described.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    names += [name for part in described["subject"] for kind, name in part if kind == "commonName"]
    options.append(("grpc.ssl_target_name_override", names[0].replace("*", "any")))
    channel = grpc.secure_channel(grpc_address, grpc.ssl_channel_credentials(Path(certificate).read_bytes()), options)
else:
    connection, channel = HTTPConnection(http_address, timeout=SECONDS), grpc.insecure_channel(grpc_address, options)

connection.request("GET", "/readyz")
if (response := connection.getresponse()).status != 200:
    raise SystemExit(f"not ready: {response.read().decode()}")
try:
    status = HealthStub(channel).Check(HealthCheckRequest(), timeout=SECONDS).status
except grpc.RpcError as error:
    raise SystemExit(f"gRPC fails: {error.details()}") from None
if status != HealthCheckResponse.SERVING:
    raise SystemExit("gRPC is not serving")
