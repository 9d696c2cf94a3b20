# From the repository's root: docker build -f deploy/Dockerfile -t aoicast .
FROM node:26-slim AS package
WORKDIR /source
COPY . .
RUN npm pack --pack-destination /tmp

FROM node:26-slim
WORKDIR /opt/aoicast
# The server needs no WebRTC, which is the optional dependency. The other three are for --redis and metrics.
RUN --mount=from=package,source=/tmp,target=/package \
    npm install --omit=optional --ignore-scripts /package/aoicast-*.tgz \
      ioredis@6 @socket.io/redis-adapter@8 prom-client@15 \
    && npm cache clean --force
USER node
ENV AOICAST_HOST=0.0.0.0 AOICAST_PORT=8080
EXPOSE 8080/tcp 8080/udp
HEALTHCHECK CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.AOICAST_PORT}/healthz`).then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["node", "node_modules/.bin/aoicast", "serve"]
