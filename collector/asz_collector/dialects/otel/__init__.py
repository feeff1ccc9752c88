"""Applications that report over OpenTelemetry.

`routing` files a trace under its sessions. Each span becomes an Operation (`operations`), the operations of a trace
become Invocations (`invocations`), and those become Records (`transcript`, `dialogue`, `nodes`, `endings`). Only
`conventions`, `openinference` and the modules in `frameworks` know the names of attributes.
"""
