/** The platform of a Node process. */
import type { Platform } from '@aoicast/core';
import { createPlainTimer, createWebRtcPlatform } from '@aoicast/sdk';
import { loadWebRtc } from './webrtc.ts';

export async function createNodePlatform(server: string): Promise<Platform> {
  return createWebRtcPlatform(server, {
    createPeerConnection: await loadWebRtc(),
    createTimer: createPlainTimer,
    reportError: (error) => console.error(error),
  });
}
