"""The ways in: Session Data over gRPC, and OTLP over gRPC and HTTP. Each answers only after a durable commit."""
