# docker build -t ostraca .
# docker run -p 127.0.0.1:8086:8086 -v tables:/data ostraca --no-auth

# The full image has the C compiler that the build needs.
FROM python:3.13-bookworm AS build
COPY LICENSE README.md pyproject.toml setup.py /source/
COPY src /source/src
RUN pip wheel --no-deps --wheel-dir /dist /source

# A release has its wheels already, and skips that build with --build-context wheels=dist.
FROM scratch AS wheels
COPY --from=build /dist /

FROM python:3.13-slim-bookworm
RUN --mount=from=wheels,target=/wheels python -m venv /opt/ostraca \
    && /opt/ostraca/bin/pip install --no-cache-dir --only-binary :all: \
        /wheels/ostraca-*-cp313-*"$(uname -m)".whl
RUN install -d -o 10086 -g 10086 /data
USER 10086:10086
ENV PATH=/opt/ostraca/bin:$PATH OSTRACA_DATA=/data
VOLUME /data
EXPOSE 8086 8087
# The server does not start until it is given either TLS and access control, or --no-auth.
ENTRYPOINT ["ostraca", "serve", "--host", "0.0.0.0", "--http-port", "8087"]
