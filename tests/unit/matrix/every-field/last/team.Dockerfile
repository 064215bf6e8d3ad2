RUN useradd \
      --create-home trainer
COPY --chown=trainer other.Dockerfile /etc/team/
USER trainer
RUN ["id"]
ENTRYPOINT exec bash
