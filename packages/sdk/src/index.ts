/** What other packages may import from `sdk`. Games get only `public.ts`. */
export * from './public.ts';
export { joinWithPlatform, joinWithSettings } from './join.ts';
export { resolveSettings } from './options.ts';
export type { CreatePeerConnection } from './platform/connection.ts';
export { createPlainTimer } from './platform/deadline-timer.ts';
export { createSigner, verify } from './platform/ed25519.ts';
export { createWebRtcPlatform } from './platform/webrtc-platform.ts';
