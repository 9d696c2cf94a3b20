/** What other packages may import from `entities`. Games get only `public.ts`. */
export * from './public.ts';
export { clampToBox } from './interest/event-region.ts';
export { PersistencePeer, type WorldSnapshot } from './persistence/persistence-peer.ts';
