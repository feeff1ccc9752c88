"""The receivers of Session Data and OTLP, over gRPC and HTTP. Each answers only after a durable commit."""
