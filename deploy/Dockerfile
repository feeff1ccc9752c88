ARG PYTHON_IMAGE=python:3.12-slim

FROM ${PYTHON_IMAGE} AS installed
ARG PIP_INDEX_URL
RUN useradd --create-home --uid 10001 asz
COPY deploy/install.sh /usr/local/bin/install-asz
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY proto proto
COPY agents agents
COPY assembler assembler
COPY collector collector
RUN --mount=type=secret,id=pip_cert install-asz postgres,sso

FROM installed AS example
ARG PIP_INDEX_URL
RUN --mount=type=secret,id=pip_cert install-asz example
COPY examples/langgraph /example
USER 10001
CMD ["python", "/example/app.py"]

FROM installed AS collector
ARG PIP_INDEX_URL
# More extras, such as judge,meaning,parquet.
ARG EXTRAS
RUN --mount=type=secret,id=pip_cert [ -z "$EXTRAS" ] || install-asz "$EXTRAS"
COPY deploy/healthcheck.py /healthcheck.py
USER 10001
WORKDIR /home/asz
EXPOSE 8787 4317 4318
CMD ["asz", "serve"]
