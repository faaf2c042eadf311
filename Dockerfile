# docs/agents.md says how to run the image.
FROM python:3.13-slim AS base

FROM base AS build
WORKDIR /source
COPY . .
# The base image has no compiler, so each dependency must come as a wheel.
RUN python -m venv /opt/rlm \
    && /opt/rlm/bin/pip install --no-cache-dir --only-binary :all: .

FROM base
# Process 1 ignores a SIGTERM that it has no handler for, so tini takes that place.
# /store is open to all, so that any --user can make its private folder there.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home rlm \
    && install -d -m 1777 /store
COPY --from=build /opt/rlm /opt/rlm
ENV PATH=/opt/rlm/bin:$PATH RLM_DATA_DIR=/store/rlm
USER 10001
# The server reads only inside its working directory.
WORKDIR /data
VOLUME /store
EXPOSE 8765
ENTRYPOINT ["tini", "--", "rlm"]
CMD ["serve"]
