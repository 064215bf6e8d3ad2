# Fetches the whole copy of a compile's output from the builder, after BuildKit has clipped it.
ARG FROM_BUILD_TOOLS=scratch
FROM ${FROM_BUILD_TOOLS} AS copy
ARG LOG
RUN --mount=type=cache,id=imgbuild-logs,target=/cache/logs mv "/cache/logs/$LOG" /log

FROM scratch AS log
COPY --from=copy /log /
