# One machine's deployment. Put POSTGRES_PASSWORD in .env first: see docs/install.md.
name: backscroll

x-backscroll: &backscroll
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [stores]
  # The embedding model. The indexer downloads it, and the API loads it too.
  volumes: ["models:/home/backscroll/.cache"]
  environment:
    BACKSCROLL_DATABASE_URL: postgresql://backscroll@postgres:5432/backscroll
    # Apart from the URL, where some characters would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env, for example to the output of openssl rand -hex 24}
    BACKSCROLL_OPENSEARCH_URL: http://opensearch:9200
    BACKSCROLL_PUBLIC_URL: ${BACKSCROLL_PUBLIC_URL:-}
  # Any other BACKSCROLL_ setting can be put there too.
  env_file: [{path: .env, required: false}]

services:
  postgres:
    # postgres:18 with pgvector, on the same Debian release, so that text sorts as it does there.
    image: pgvector/pgvector:pg18-trixie
    restart: unless-stopped
    command: -c jit=off -c max_connections=200 -c shared_buffers=512MB -c max_wal_size=4GB -c log_error_verbosity=terse
    shm_size: 256mb
    environment:
      POSTGRES_USER: backscroll
      POSTGRES_PASSWORD: *password
    networks: [stores]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, since the temporary server of the first start answers on the socket.
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --username=backscroll]
      interval: 5s
      start_period: 60s

  opensearch:
    image: opensearchproject/opensearch:3.5.0
    restart: unless-stopped
    environment:
      discovery.type: single-node
      OPENSEARCH_JAVA_OPTS: -Xms${OPENSEARCH_HEAP:-2g} -Xmx${OPENSEARCH_HEAP:-2g}
      # No password: only the containers of the internal network can reach it.
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      # The default percentages would refuse an index on a large disk with many gigabytes to spare.
      cluster.routing.allocation.disk.watermark.low: 1gb
      cluster.routing.allocation.disk.watermark.high: 500mb
      cluster.routing.allocation.disk.watermark.flood_stage: 200mb
      # The default is four threads on two cores, which one project's slow searches could all occupy.
      thread_pool.search.size: "16"
      # Query insights would keep what people search for, for seven days.
      search.insights.top_queries.latency.enabled: "false"
      search.insights.top_queries.cpu.enabled: "false"
      search.insights.top_queries.memory.enabled: "false"
      search.insights.top_queries.exporter.type: none
    ulimits:
      nofile: 65536
    networks: [stores]
    volumes: ["opensearch:/usr/share/opensearch/data"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9200/_cluster/health"]
      interval: 5s
      start_period: 120s

  migrate:
    <<: *backscroll
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  indexer:
    <<: *backscroll
    command: [indexer]
    # It publishes no port. The second network lets it download the model, or call an embeddings endpoint.
    networks: [stores, public]
    depends_on:
      migrate: {condition: service_completed_successfully}
      opensearch: {condition: service_healthy}

  # It does not wait for OpenSearch: the feed, reads and writes work without it.
  api:
    <<: *backscroll
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "${API_WORKERS:-2}"]
    networks: [stores, public]
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]
    depends_on:
      migrate: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 5s
      start_period: 180s

networks:
  stores: {internal: true}
  public: {}

volumes:
  postgres: {}
  opensearch: {}
  models: {}
