/** What other packages may import from `signaling-server`. Games get only `public.ts`. */
export * from './public.ts';
export { checkNotServed } from './http/static-files.ts';
export { OptionError, readOptionFile } from './option-error.ts';
export { resolvePackageFile } from './package-file.ts';
export { DEFAULT_LIMITS, DEFAULT_PORT, DEFAULT_TURN_TTL_SECONDS, LOOPBACK } from './settings.ts';
