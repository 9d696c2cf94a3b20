/** What other packages may import from `spatial`. Games get only `public.ts`. */
export * from './public.ts';
export { containsBox, intersectsBox } from './box.ts';
export { INDEX_NAMESPACE, type IndexEntry, type Namespace } from './quadtree/namespace.ts';
export { getOrOpenQuadtrees, QuadtreeStore } from './quadtree/quadtree-store.ts';
export { validateBounds, validateBox } from './validation.ts';
