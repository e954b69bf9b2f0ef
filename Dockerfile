FROM python:3.11-slim

RUN useradd --uid 1000 --home-dir /state --no-create-home toolwear \
    && install -d -o toolwear -g toolwear /state /state/cluster /state/cluster/dagster

# The dependencies are gigabytes, so they have a layer that an edit to the source leaves alone.
COPY pyproject.toml constraints.txt /source/
RUN touch /source/README.md \
    && pip install --no-cache-dir --constraint /source/constraints.txt '/source[cluster]' \
    && pip uninstall --yes toolwear
COPY . /source
RUN pip install --no-cache-dir --no-deps /source

USER toolwear
WORKDIR /state
ENV HOME=/state TOOLWEAR_HOME=/state
CMD ["toolwear", "--help"]
