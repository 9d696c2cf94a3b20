/** What the platforms of browsers and Node have in common. */
import type { Platform } from '@aoicast/core';
import { WebRtcConnection, type CreatePeerConnection } from './connection.ts';
import { createDeadlineTimer, type CreateTimer } from './deadline-timer.ts';
import { verify } from './ed25519.ts';
import { createIdentity } from './identity.ts';
import { connectToServer } from './server-socket.ts';

export interface Runtime extends Pick<
  Platform,
  'reportError' | 'watchPage' | 'isHidden' | 'unreachableHint'
> {
  createPeerConnection: CreatePeerConnection;
  createTimer: CreateTimer;
}

export function createWebRtcPlatform(server: string, runtime: Runtime): Platform {
  const { createPeerConnection, createTimer, ...hooks } = runtime;
  let lastCreateError: string | undefined;

  /** The cause is usually a bad `iceServers`, which fails every dial alike. */
  function warnOfCreateFailure(error: unknown): void {
    if (String(error) === lastCreateError) return;
    lastCreateError = String(error);
    warn(`could not create a WebRTC connection: ${lastCreateError}`);
  }

  return {
    nowMs: () => performance.now(),
    random: Math.random,
    createTimer: (onTimeout) => createDeadlineTimer(onTimeout, createTimer),
    createIdentity,
    verify,
    connectToServer: (handlers) => connectToServer(server, handlers),
    connectToPeer: (options, handlers) =>
      new WebRtcConnection(createPeerConnection, options, handlers, warnOfCreateFailure),
    warn,
    ...hooks,
  };
}

function warn(message: string): void {
  console.warn(`aoicast: ${message}`);
}
