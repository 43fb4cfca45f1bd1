# The server, without torch. docs/install.md shows how to run it.
FROM debian:trixie-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates python3-venv && rm -r /var/lib/apt/lists/*
RUN useradd --uid 1000 --create-home cmpt && python3 -m venv /opt/cmpt
COPY constraints.txt requirements/runtime.txt /src/
RUN /opt/cmpt/bin/pip install --no-cache-dir --constraint /src/constraints.txt --requirement /src/runtime.txt
COPY . /src/
RUN /opt/cmpt/bin/pip install --no-cache-dir --no-deps /src && rm -r /src
USER cmpt
EXPOSE 5000
ENTRYPOINT ["/opt/cmpt/bin/cmpt", "serve", "/model", "--host", "0.0.0.0"]
