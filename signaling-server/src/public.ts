/** The signaling server: it sets connections up, and carries no game data. */
import { randomBytes } from 'node:crypto';
import { getErrorMessage } from '@aoicast/base';
import { verify } from '@aoicast/sdk';
import { createAdmission } from './admission/admit.ts';
import { ConnectionGate } from './admission/connection-gate.ts';
import { createSocketServer, Gateway } from './gateway/gateway.ts';
import { compileProxies } from './http/client-address.ts';
import { getServerUrl, listen } from './http/listen.ts';
import { mountRoutes } from './http/mount.ts';
import { createOwnServer } from './http/own-server.ts';
import { createRequestHandler, type Health } from './http/routes.ts';
import { IceServers } from './ice/ice-servers.ts';
import { Matchmaker } from './matchmaker.ts';
import { WorldRegistry } from './matchmaking/world-registry.ts';
import { openMetrics } from './metrics.ts';
import type { SignalingServer, SignalingServerOptions } from './options.ts';
import { joinCluster } from './redis/cluster.ts';
import { createServerSigner } from './server-key.ts';
import { DEFAULT_PORT, LOOPBACK, rejectOptions, resolveServerSettings, type Settings } from './settings.ts';
import { Telemetry } from './telemetry.ts';

export { AoicastError } from '@aoicast/base';
export type { PinnedWorld } from './matchmaking/context.ts';
export type * from './options.ts';

type Release = () => Promise<void> | void;

export async function createSignalingServer(options: SignalingServerOptions = {}): Promise<SignalingServer> {
  const releases: Release[] = [];
  let closing: Promise<void> | undefined;
  async function releaseAll(): Promise<void> {
    for (const release of releases.reverse()) await release();
  }

  async function close(unexpectedOptions?: unknown): Promise<void> {
    rejectOptions('close', unexpectedOptions);
    await (closing ??= releaseAll());
  }

  try {
    const urls = await startServer(resolveServerSettings(options), (release) => releases.push(release));
    return Object.assign(urls, { close });
  } catch (error) {
    await releaseAll();
    throw error;
  }
}

/** The functions passed to `onClose` run in reverse order, also when a later step fails. */
async function startServer(
  settings: Settings,
  onClose: (release: Release) => void,
): Promise<Omit<SignalingServer, 'close'>> {
  const { limits, logger } = settings;
  const nowMs = createMonotonicWallClock();
  const isProxy = compileProxies(settings.trustProxy);
  const signer = await createServerSigner(settings.secret);
  const admit = await createAdmission(settings);
  const telemetry = new Telemetry(logger, nowMs);
  const registry = new WorldRegistry();
  const gate = new ConnectionGate(settings, nowMs);
  const ice = new IceServers(settings, telemetry, nowMs);
  onClose(() => ice.close());

  const ownServer = settings.httpServer ? undefined : await createOwnServer(settings, isProxy);
  const httpServer = settings.httpServer ?? ownServer!.server;
  const io = createSocketServer();
  const cluster = settings.redis
    ? await joinCluster(settings.redis, signer, io, registry, logger)
    : undefined;
  onClose(() => cluster?.close());

  const matchmaker = new Matchmaker({
    nowMs,
    random: Math.random,
    nonce: () => randomBytes(16).toString('base64'),
    signer,
    verify,
    limits,
    pinned: new Map(Object.entries(settings.worlds ?? {})),
    onlyPinned: settings.otherWorlds === 'refuse',
    iceLifetimeMs: ice.lifetimeMs,
    registry,
    cluster,
    onEvent: telemetry.recordEvent,
  });
  const gateway = new Gateway(io, isProxy, { matchmaker, gate, admit, ice, telemetry, limits, nowMs });
  const getHealth = (): Health =>
    gateway.isClosing ? 'stopping' : cluster?.isConnected === false ? 'degraded' : 'ok';

  const metrics =
    settings.metrics &&
    (await openMetrics(settings.metrics, {
      sockets: () => gate.socketCount,
      worlds: () => registry.worldCount,
      degraded: () => Number(getHealth() === 'degraded'),
    }));
  telemetry.count = metrics?.count;
  onClose(() => metrics?.close());

  const request = await createRequestHandler(settings, telemetry, getHealth);
  onClose(mountRoutes(httpServer, { request, upgrade: (...args) => gateway.upgrade(...args) }));
  onClose(async () => void (await Promise.all([gateway.close(), ownServer?.close()])));

  if (ownServer) await listen(httpServer, settings.host ?? LOOPBACK, settings.port ?? DEFAULT_PORT);
  const openStun = () => ice.startStun(httpServer.address());
  if (httpServer.listening) {
    await openStun();
  } else {
    const openStunLater = () =>
      void openStun().catch((error) => logger.error({ error: getErrorMessage(error) }, 'no STUN'));
    httpServer.once('listening', openStunLater);
    onClose(() => void httpServer.off('listening', openStunLater));
  }

  // Kept, so that it can still be read after `close`.
  let url = httpServer.listening && ownServer ? getServerUrl(httpServer) : undefined;
  return {
    get url() {
      return (url ??= getServerUrl(httpServer));
    },
    metricsUrl: metrics?.url,
  };
}

/** A step of the system's clock must not move the worlds' clocks. */
function createMonotonicWallClock(): () => number {
  const originMs = Date.now() - performance.now();
  return () => originMs + performance.now();
}
