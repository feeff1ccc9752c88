"""Applications that report over OpenTelemetry.

`routing` files a trace under its sessions. Each span becomes an Operation (`reduction`), the operations of a trace
become Invocations (`invocations`), and `dialogue` turns each into Records (`openings`, `calls`, `endings`). Only
`conventions`, `openinference` and the modules in `frameworks` know the names of attributes.
"""
