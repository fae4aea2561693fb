# One image runs both the operator and the trainers. With --target cuda, it can also use NVIDIA GPUs.
ARG BASE=debian:bookworm-slim
FROM ${BASE} AS common

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates libnss-wrapper openssh-client openssh-server python3 python3-venv \
    && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* \
    && useradd --uid 65532 --user-group --no-create-home --home-dir /tmp kubesvm \
    && python3 -m venv /opt/kubesvm
ENV PATH=/opt/kubesvm/bin:/usr/sbin:/usr/bin:/sbin:/bin PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1

# Dependencies come first, so that a change to the source reuses their layer.
# Behind a proxy that signs its own certificates, build with --secret id=pip-ca,src=BUNDLE.
COPY pyproject.toml /src/
RUN --mount=type=secret,id=pip-ca \
    if [ -s /run/secrets/pip-ca ]; then export PIP_CERT=/run/secrets/pip-ca; fi \
    && python -c "import tomllib; file = tomllib.load(open('/src/pyproject.toml', 'rb')); \
project = file['project']; extras = project['optional-dependencies']; \
print(*file['build-system']['requires'], *project['dependencies'], \
*(each for name in ('mpi', 'operator', 's3', 'gcs') for each in extras[name]), sep='\n')" \
        >/src/requirements.txt \
    && pip install --requirement /src/requirements.txt

COPY . /src/
RUN pip install --no-deps --no-build-isolation /src && python -m kubesvm.pod.kernels
# These hold for any uid, with or without an entry in /etc/passwd.
ENV HOME=/tmp USER=kubesvm
WORKDIR /tmp
CMD ["kubesvm", "--help"]

# The CUDA libraries come as wheels. The node's container runtime supplies the driver.
FROM common AS cuda
RUN --mount=type=secret,id=pip-ca \
    if [ -s /run/secrets/pip-ca ]; then export PIP_CERT=/run/secrets/pip-ca; fi \
    && pip install 'kubesvm[cuda]'
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    CUPY_CACHE_DIR=/tmp/cupy
USER 65532:65532

FROM common
USER 65532:65532
