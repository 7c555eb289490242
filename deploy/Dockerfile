# From the project's root, with your bot in bot.py: docker build -f deploy/Dockerfile -t bot .
FROM python:3.13-slim

ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1

# The framework and your requirements.txt, if there is one. Editing the bot rebuilds none of it.
WORKDIR /src
COPY pyproject.toml README.md LICENSE requirements*.txt ./
COPY proteus_bot proteus_bot
RUN pip install ".[mcp,metrics,socks]" \
    && if [ -f requirements.txt ]; then pip install -r requirements.txt; fi

RUN useradd --uid 10001 --no-create-home bot && install -d -o bot -m 700 /data
WORKDIR /app
COPY --chown=bot . .
USER 10001

ENV PROTEUS_DATA_DIR=/data PROTEUS_HOST=0.0.0.0 PROTEUS_PORT=8080
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=4s --start-period=30s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PROTEUS_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]

ENTRYPOINT ["proteus-bot"]
CMD ["run", "bot.py"]
