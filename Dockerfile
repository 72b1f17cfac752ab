# docker build -t clx .
# docker build -t clx:cuda --build-arg DEVICE=cuda .
# docker run --rm --user "$(id -u)" -v "$PWD:/data" clx train data.train=tickets.csv data.parallel=memory.tmx output=model
# docker run --rm -p 127.0.0.1:8000:8000 -e CLX_TOKEN -v "$PWD:/data:ro" clx serve model --host 0.0.0.0
ARG DEVICE=cpu

# numba keeps a compiled kernel for one processor, and by default would take that of the machine that builds.
FROM python:3.15-slim AS amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""

FROM python:3.15-slim AS arm64
ENV NUMBA_CPU_NAME=generic

FROM ${TARGETARCH} AS cpu
COPY constraints.txt /opt/clx/
RUN pip install --no-cache-dir --no-deps --index-url https://download.pytorch.org/whl/cpu -c /opt/clx/constraints.txt torch

# PyPI's torch brings CUDA and Triton, which needs a C compiler when it runs.
FROM ${TARGETARCH} AS cuda
COPY constraints.txt /opt/clx/
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir -c /opt/clx/constraints.txt torch

FROM ${DEVICE}
COPY . /opt/clx
# --build-arg EXTRAS=serve,encoder adds what a model with an encoder needs.
ARG EXTRAS=serve
RUN pip install --no-cache-dir -c /opt/clx/constraints.txt "/opt/clx[${EXTRAS}]"

# These runs compile the kernels, which are kept beside the package.
WORKDIR /tmp/first
RUN clx train method=lri \
    && clx train output=model \
    && echo "Die Rechnung" | clx predict model \
    && clx explain model "Die Rechnung" \
    && python -c "from clx.server.watcher import Watcher; Watcher('model', 'unsure', None)" \
    && rm -rf /tmp/first \
    && useradd --uid 1000 clx \
    && install -d -o 1000 /data

# Whoever the user is, Triton and W&B then have a place for their caches.
ENV HOME=/tmp
USER 1000
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["clx"]
CMD ["--help"]
