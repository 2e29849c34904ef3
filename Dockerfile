# The service, on a model that `voice-disorder export --output exported` has written.
# See docs/deployment.md.
FROM python:3.11-slim AS build
WORKDIR /source
COPY requirements-service.txt ./
RUN python -m venv /opt/service \
    && /opt/service/bin/pip install --no-cache-dir -r requirements-service.txt
COPY LICENSE README.md pyproject.toml setup.cfg ./
COPY hub_cards hub_cards
COPY recipes recipes
COPY src src
RUN /opt/service/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
COPY --from=build /opt/service /opt/service
COPY --chown=65534:65534 exported /model
USER 65534:65534
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["/opt/service/bin/voice-disorder", "serve", "--model", "/model", "--host", "0.0.0.0"]
