/**
 * Recovers a world from behind a Proxy, such as Vue's `reactive`, for the tables that are keyed by its identity.
 * The target is held in a closure, since a deep Proxy would wrap a property that referred to it directly.
 */

/** A registered symbol, since the browser bundles each have their own copy of this module. */
const GET_TARGET = Symbol.for('aoicast.getTarget');

export function markUnwrappable(target: object): void {
  Object.defineProperty(target, GET_TARGET, { value: () => target, configurable: true });
}

/** Returns `value` itself if it was never marked. */
export function unwrapProxy<Target extends object>(value: Target): Target {
  return (value as { [GET_TARGET]?: () => Target } | undefined)?.[GET_TARGET]?.() ?? value;
}
