/** Which origins the `origins` option can list, and what to do about a page whose origin it cannot. */

export const OPAQUE_ORIGIN_REMEDY =
  'Serve the page over HTTP(S), add allow-same-origin to the sandbox attribute of any iframe around it, ' +
  "and list the page's own origin in --origin. Or run the server without --origin.";

/** False for the opaque origins of sandboxed iframes and local files: `null` and `file://`. */
export function isAllowableOrigin(origin: string): boolean {
  return /^[a-z][a-z\d+.-]*:\/\/[^/*?#@\s]+\/?$/i.test(origin) && URL.canParse(origin);
}
