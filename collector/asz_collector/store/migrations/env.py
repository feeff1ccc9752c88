"""Alembic's entry point. The caller holds the transaction."""

from alembic import context

if hasattr(context, "config"):
    context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
    context.run_migrations()
