/** The plain HTTP routes: health, the SDK and the game's files. */
import { STATUS_CODES, type ServerResponse } from 'node:http';
import { getErrorMessage } from '@aoicast/base';
import type { Settings } from '../settings.ts';
import type { Telemetry } from '../telemetry.ts';
import { getRequestPath, type Routes } from './mount.ts';
import { isSdkPath, SdkBundle } from './sdk-bundle.ts';
import { checkNotServed, openStaticFiles } from './static-files.ts';

/** A degraded node still serves its own players, so a load balancer should keep it. */
export type Health = 'ok' | 'degraded' | 'stopping';

export async function createRequestHandler(
  { staticDir, tls, logger }: Settings,
  telemetry: Telemetry,
  getHealth: () => Health,
): Promise<Routes['request']> {
  if (tls) await checkNotServed(staticDir, tls.keyFile);
  const sendFile = staticDir ? await openStaticFiles(staticDir, telemetry) : undefined;
  const sdk = new SdkBundle();

  return (request, response, next) => {
    const path = request.method === 'GET' || request.method === 'HEAD' ? getRequestPath(request) : undefined;
    const fallThrough = (error?: { status?: number }) => {
      if (error) sendError(response, error.status ?? 500);
      else if (next) next();
      else sendError(response, 404);
    };

    // An application's own /healthz covers more than this server, and takes precedence.
    if (path === '/aoicast/healthz' || (path === '/healthz' && !next)) {
      const status = getHealth();
      const headers = { 'Content-Type': 'application/json', 'Cache-Control': 'no-store' };
      response.writeHead(status === 'stopping' ? 503 : 200, headers).end(JSON.stringify({ status }));
    } else if (path && isSdkPath(path)) {
      sdk.send(path, request, response).then(
        (isSent) => isSent || fallThrough(),
        (error: unknown) => {
          logger.error(
            { error: getErrorMessage(error) },
            'cannot read aoicast.js; in a checkout, run npm run build',
          );
          sendError(response, 500);
        },
      );
    } else if (sendFile && path?.startsWith('/')) {
      void sendFile(request, response, fallThrough);
    } else {
      fallThrough();
    }
  };
}

function sendError(response: ServerResponse, status: number): void {
  if (response.headersSent) return void response.destroy();
  for (const name of response.getHeaderNames()) response.removeHeader(name);
  response.writeHead(status, { 'Content-Type': 'text/plain' }).end(STATUS_CODES[status]);
}
