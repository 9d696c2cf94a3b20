/** What other packages may import from `node`. Games get only `public.ts`. */
export * from './public.ts';
