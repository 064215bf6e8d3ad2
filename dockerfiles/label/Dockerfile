# `imgbuild push` adds its labels with this. The layers stay as they were tested.
ARG IMAGE=scratch
FROM ${IMAGE} AS labelled
