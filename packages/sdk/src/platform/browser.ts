/** The platform of a web page. */
import { AoicastError } from '@aoicast/base';
import type { Platform } from '@aoicast/core';
import { createPeerConnectionWithGcRetry } from './connection-limit.ts';
import { watchPage } from './page-lifecycle.ts';
import { createTabTimer } from './tab-timer.ts';
import { createWebRtcPlatform } from './webrtc-platform.ts';

/** A page cannot tell this failure from any other, nor which address a host name resolves to. */
const LOCAL_NETWORK_HINT =
  'If the server is on this machine or the local network and the page is not, the browser blocks it (Local Network ' +
  'Access): serve the page over HTTPS and grant that permission, give an iframe allow="local-network-access", or ' +
  'use a public server.';

export function createBrowserPlatform(server: string): Platform {
  if (typeof RTCPeerConnection === 'undefined' || typeof document === 'undefined') {
    throw new AoicastError(
      'no-webrtc',
      "There is no WebRTC here. In Node, import joinWorld from 'aoicast/node'. In a browser, call it from " +
        'the page, not from a Worker or while rendering on the server, and check that WebRTC is not turned off.',
    );
  }
  return createWebRtcPlatform(server, {
    createPeerConnection: createPeerConnectionWithGcRetry,
    createTimer: createTabTimer,
    reportError: (error) => reportError(error),
    isHidden: () => document.hidden,
    watchPage,
    unreachableHint: new URL(server).host === location.host ? undefined : LOCAL_NETWORK_HINT,
  });
}
