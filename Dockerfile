FROM python:3.14-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/keepsight \
    && /opt/keepsight/bin/pip install --quiet --no-cache-dir --constraint constraints.txt . \
    && install -m 755 deploy/with-portable-kernels /opt/keepsight/bin/

FROM python:3.14-slim
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/keepsight keepsight \
    && install -d -m 700 -o keepsight /var/lib/keepsight \
    && install -d -m 755 -o keepsight /var/cache/keepsight
COPY --from=build /opt/keepsight /opt/keepsight
USER 10001
# The server refuses to start on these addresses until it has tokens and TLS, or mutual TLS.
ENV PATH=/opt/keepsight/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/keepsight \
    KEEPSIGHT_LISTEN=0.0.0.0:50051 \
    KEEPSIGHT_METRICS_LISTEN=0.0.0.0:9464 \
    KEEPSIGHT_STORE=sqlite:////var/lib/keepsight/sessions.db \
    KEEPSIGHT_LOG_FORMAT=json
RUN with-portable-kernels python -c 'from keepsight_trackers import warm_up; warm_up()'
EXPOSE 50051 9464 8750
# Readiness over plain HTTP needs no credentials, so this works with TLS on.
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD python -c "import http.client as h; c = h.HTTPConnection('127.0.0.1', ${KEEPSIGHT_METRICS_LISTEN##*:}); c.request('GET', '/ready'); exit(c.getresponse().status != 200)"
ENTRYPOINT ["with-portable-kernels", "keepsight"]
CMD ["serve"]
