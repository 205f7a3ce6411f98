# Runs a recipe's `setup` on a base image. `build` passes the recipe's folder as the context.
ARG BASE=annb-base
FROM ${BASE}
USER 0:0
COPY . /recipe
RUN cd /recipe && sh ./setup && rm -rf /recipe
