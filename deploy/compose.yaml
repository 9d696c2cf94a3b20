# All three use the host's network: STUN has to see players' own addresses, and TURN takes a range of ports.
name: aoicast

x-service: &service
  network_mode: host
  restart: unless-stopped

services:
  server:
    <<: *service
    build: { context: .., dockerfile: deploy/Dockerfile }
    env_file: .env
    environment:
      AOICAST_HOST: 127.0.0.1
      AOICAST_STUN_HOST: '::'
      AOICAST_TRUST_PROXY: loopback
      AOICAST_STATIC: /srv/game
      AOICAST_ORIGIN: https://${DOMAIN:?set it in .env}
      AOICAST_TURN_URL: turn:${DOMAIN}:3478,turn:${DOMAIN}:3478?transport=tcp
    volumes: [/srv/game:/srv/game:ro]
    ulimits: { nofile: 131072 }
    read_only: true
    cap_drop: [ALL]

  coturn:
    <<: *service
    # Minor releases remove options: compare turnserver.conf with the release notes before changing this.
    image: coturn/coturn:4.18.0-r0
    environment:
      TURN_SECRET: ${AOICAST_TURN_SECRET:?set it in .env}
    volumes: [./turnserver.conf:/etc/aoicast-turn.conf:ro]
    # By way of a file, which keeps the secret out of the list of processes.
    entrypoint:
      - sh
      - -c
      - |
        { sed '/^# Older coturn/,$$d' /etc/aoicast-turn.conf; echo "static-auth-secret=$$TURN_SECRET"; } > /tmp/turnserver.conf
        exec turnserver -c /tmp/turnserver.conf --pidfile=
    command: []

  caddy:
    <<: *service
    image: caddy:2
    environment:
      DOMAIN: ${DOMAIN}
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, certificates:/data]

volumes:
  certificates:
