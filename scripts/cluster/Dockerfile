# From the repository's root: docker build -f scripts/cluster/Dockerfile -t unswayed .
ARG VLLM_VERSION=v0.35.0
FROM vllm/vllm-openai:${VLLM_VERSION}

# `ray up` copies files with rsync and reaches workers with ssh. KubeRay's probes call wget.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE py.typed *.py /src/
COPY benchmark /src/benchmark
COPY leaderboard /src/leaderboard
COPY runners /src/runners
COPY scripts /src/scripts
COPY tasks /src/tasks

# Naming the image's vLLM keeps the versions of torch and transformers that it needs.
# KubeRay and `ray job submit` need Ray's dashboard, which is in its default extra.
RUN python3 -m pip install --no-cache-dir "/src[vllm]" "ray[default]"

ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL="" RAY_process_group_cleanup_enabled=true
WORKDIR /runs
ENTRYPOINT []
CMD ["unswayed", "--help"]
