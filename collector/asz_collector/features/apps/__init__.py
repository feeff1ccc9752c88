"""Reports on apps that send traces: their runs, failures, latency and cost, over time and by node."""
