# The API, the indexer and the admin commands. Postgres and OpenSearch run elsewhere: see compose.yaml.
FROM python:3.11 AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY backscroll backscroll
COPY indexer indexer
COPY mappings mappings
COPY service service
RUN python -m venv /opt/backscroll && /opt/backscroll/bin/pip install --no-cache-dir .

FROM python:3.11-slim
# A volume that is mounted on the cache takes its owner from this folder.
RUN useradd --uid 10001 --create-home backscroll && install -d -o backscroll /home/backscroll/.cache
COPY --from=build /opt/backscroll /opt/backscroll
ENV PATH=/opt/backscroll/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
EXPOSE 8000
ENTRYPOINT ["backscroll"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
