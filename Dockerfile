ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml README.md constraints.txt ./
COPY scheduler ./scheduler
RUN python -m pip wheel --no-deps --wheel-dir dist .
# Every dependency has a wheel, so no compiler is needed, and the result has no pip of its own.
RUN python -m venv --without-pip /opt/fairlead
RUN python -m pip --python /opt/fairlead/bin/python install \
    --only-binary :all: --constraint constraints.txt dist/*.whl

FROM ${BASE_IMAGE}
COPY --from=build /opt/fairlead /opt/fairlead
# kopf asks for the login name, which a numeric user has only through USER.
ENV PATH=/opt/fairlead/bin:$PATH PYTHONUNBUFFERED=1 USER=fairlead
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["fairlead"]
CMD ["--help"]
