# UNBUILT: this file has not been run through a container engine.
# From the repository's root: docker build -f docs/deploy/Dockerfile -t agentweb .
FROM python:3.11-slim
COPY pyproject.toml README.md LICENSE /source/
COPY agentweb /source/agentweb
COPY tools /source/tools
COPY templates /source/templates
COPY static /source/static
RUN pip install --no-cache-dir "/source[cluster,notifications,sso,telemetry]" \
    && useradd --create-home agentweb \
    && install -d -o agentweb -m 700 /data
USER agentweb
# Put your tool modules here.
WORKDIR /home/agentweb
ENV AGENTWEB_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["agentweb"]
CMD ["serve", "--host", "0.0.0.0"]
