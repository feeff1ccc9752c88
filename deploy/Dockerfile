FROM python:3.12-slim AS installed
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY proto proto
COPY agents agents
COPY assembler assembler
COPY collector collector
RUN pip install --no-cache-dir --constraint constraints.txt ".[postgres]"
RUN useradd --create-home --uid 10001 asz

FROM installed AS example
RUN pip install --no-cache-dir --constraint constraints.txt ".[example]"
COPY examples/langgraph /example
USER 10001
CMD ["python", "/example/app.py"]

FROM installed AS collector
COPY deploy/healthcheck.py /healthcheck.py
USER 10001
WORKDIR /home/asz
EXPOSE 8787 4317 4318
CMD ["asz", "serve"]
