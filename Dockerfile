FROM python:3.11-slim

RUN useradd --uid 1000 --home-dir /state --no-create-home toolwear \
    && install -d -o toolwear -g toolwear /state /state/cluster /state/cluster/dagster

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[cluster]'

USER toolwear
WORKDIR /state
ENV HOME=/state TOOLWEAR_HOME=/state
CMD ["toolwear", "--help"]
