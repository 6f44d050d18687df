# The service and its commands. It has no CUDA, and git and ssh to fetch the commits that webhooks name.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/*

# The worker's image has the same user, who reads the token that this one writes.
RUN useradd --uid 10001 --create-home fp8matrix \
    && install -d -o fp8matrix -g fp8matrix -m 700 /var/lib/fp8matrix /run/fp8matrix

RUN --mount=target=/source pip install --no-cache-dir "/source[postgres]"
COPY --chmod=644 docker/health.py /opt/health.py

ENV FP8MATRIX_DATA_DIR=/var/lib/fp8matrix PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/fp8matrix
EXPOSE 8000
CMD ["fp8matrix", "serve", "--host=0.0.0.0"]
